// Exact numbers, as tables write them.
#pragma once

#include <gmpxx.h>

#include <array>
#include <optional>
#include <string>
#include <string_view>

namespace bulkhead::inspect {

class Decimal {
 public:
  Decimal() = default;
  // `units` times ten to the power of minus `scale`.
  Decimal(mpz_class units, int scale);

  void operator+=(const Decimal& other);
  bool operator==(const Decimal& other) const;
  bool is_zero() const { return units_ == 0; }
  int scale() const { return scale_; }
  // Such as "-1204.50", with at least `scale` places.
  std::string Text(int scale = 0) const;

 private:
  mpz_class AtScale(int scale) const;

  mpz_class units_;
  int scale_ = 0;
};

// Indexes of whatever is kept for each of the two decimal marks.
enum Mark : uint8_t { kPoint, kComma };
constexpr std::array kMarks{kPoint, kComma};

struct Cell {
  enum class Type : uint8_t {
    kBlank,
    kMissing,
    kNumber,
    kText
  };  // kMissing is "n/a" and its like.
  Type type = Type::kBlank;
  // A number has at least one: "1,204" has both, and they differ.
  std::array<std::optional<Decimal>, 2> with;
  std::string_view unit;  // A currency or "%".

  bool is_number() const { return type == Type::kNumber; }
  bool is_text() const { return type == Type::kText; }
};

// `text` has been trimmed.
Cell ReadCell(std::string_view text);

}  // namespace bulkhead::inspect
