// The encoding of messages between the programs. A message is a struct that lists its members:
//
//   struct Exited {
//     uint32_t process = 0;
//     std::string reason;
//     WIRE_FIELDS(process, reason)
//   };
//
// Members may be integers, enums, strings, vectors, optionals, variants and other such structs.
// Both ends are always of one build, so nothing is versioned. The bytes may be hostile: decoding
// allocates in proportion to what it was given, and enums still need checking by their user.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

#include "base/result.h"

#define WIRE_FIELDS(...)                                \
  void Fields(auto& coder) { coder.Each(__VA_ARGS__); } \
  void Fields(auto& coder) const { coder.Each(__VA_ARGS__); }

namespace bulkhead::wire {

template <typename T>
concept Scalar = std::is_integral_v<T> || std::is_enum_v<T>;

class Encoder {
 public:
  void Each(const auto&... values) { (Put(values), ...); }
  std::string Take() { return std::move(bytes_); }

 private:
  template <typename T>
  void Put(const T& value) {
    if constexpr (Scalar<T>) {
      bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else {
      value.Fields(*this);
    }
  }
  template <typename T>
  void Put(const std::vector<T>& values) {
    Put(static_cast<uint32_t>(values.size()));
    for (const T& value : values) Put(value);
  }
  template <typename T>
  void Put(const std::optional<T>& value) {
    Put(value.has_value());
    if (value) Put(*value);
  }
  template <typename... Kinds>
  void Put(const std::variant<Kinds...>& value) {
    Put(static_cast<uint8_t>(value.index()));
    std::visit([this](const auto& held) { this->Put(held); }, value);
  }
  void Put(const std::string& text);
  void Put(const Error& error);

  std::string bytes_;
};

class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : rest_(bytes) {}

  void Each(auto&... values) { (Get(values), ...); }
  // True if every value was there and nothing is left over.
  bool Complete() const { return intact_ && rest_.empty(); }

 private:
  template <typename T>
  void Get(T& value) {
    if constexpr (Scalar<T>) {
      const std::string_view bytes = Take(sizeof value);
      if (intact_) bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
    } else {
      value.Fields(*this);
    }
  }
  template <typename T>
  void Get(std::vector<T>& values) {
    uint32_t count = 0;
    Get(count);
    static_assert(!std::is_empty_v<T>, "every element must consume input");
    while (intact_ && values.size() < count) Get(values.emplace_back());
  }
  template <typename T>
  void Get(std::optional<T>& value) {
    bool present = false;
    Get(present);
    if (present) Get(value.emplace());
  }
  template <typename... Kinds>
  void Get(std::variant<Kinds...>& value) {
    uint8_t wanted = 0;
    Get(wanted);
    intact_ = intact_ && wanted < sizeof...(Kinds);
    size_t index = 0;
    ((index++ == wanted ? Get(value.template emplace<Kinds>()) : void()), ...);
  }
  void Get(bool& flag);
  void Get(std::string& text);
  void Get(Error& error);
  std::string_view Take(size_t count);

  std::string_view rest_;
  bool intact_ = true;
};

template <typename Message>
std::string Encode(const Message& message) {
  Encoder encoder;
  encoder.Each(message);
  return encoder.Take();
}

template <typename Message>
Result<Message> Decode(std::string_view bytes) {
  Message message{};
  Decoder decoder(bytes);
  decoder.Each(message);
  if (!decoder.Complete()) return Fail(Code::kInvalid, "a message is malformed");
  return message;
}

}  // namespace bulkhead::wire
