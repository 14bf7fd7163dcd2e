// Command lines, described by tables that also give --help its text.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/result.h"

namespace bulkhead::cli {

enum class Use : uint8_t {
  kLastWins,
  kOnce,      // A repeat is refused, because dropping the first value would lose work.
  kRepeated,  // Every value counts.
  kReserved,  // Left out of the help, and refused by name, with its `help` as the reason.
};

struct Option {
  std::string_view name;   // Without its dashes.
  std::string_view value;  // What the help calls its value. Empty for a switch.
  std::string_view help;
  Use use = Use::kLastWins;
  char letter = 0;
};

constexpr Option kJsonOption{"json", "", "Print JSON"};

template <size_t kFirst, size_t kSecond>
constexpr auto Joined(const Option (&first)[kFirst], const Option (&second)[kSecond]) {
  std::array<Option, kFirst + kSecond> all;
  std::ranges::copy(second, std::ranges::copy(first, all.begin()).out);
  return all;
}

// The views point into the words that were parsed.
struct Arguments {
  std::vector<std::pair<const Option*, std::string_view>> options;
  std::vector<std::string> operands;
  bool wants_help = false;

  bool Has(std::string_view name) const;
  std::optional<std::string> Last(std::string_view name) const;
  std::vector<std::string> All(std::string_view name) const;
};

enum class Operands : uint8_t {
  kMixed,           // Options may come before, between and after them.
  kCommand,         // The first one ends the options: they are another program's command line.
  kNameAndCommand,  // The same, from the second on.
  kForwarded,       // Nothing is parsed, not even --help.
};

struct Command {
  std::string_view name;  // One word, or a group and a word: "image import".
  std::string_view usage;
  std::string_view summary;
  std::string_view example;
  std::span<const Option> options;
  size_t least_operands = 0;
  size_t most_operands = 0;
  Operands operands = Operands::kMixed;
  Result<int> (*run)(const Arguments&) = nullptr;  // Gives the exit status.
};

using Words = std::span<const std::string_view>;

// `words` is what follows the command's name.
Result<Arguments> ParseArguments(const Command& command, Words words);

std::string CommandHelp(std::string_view program, const Command& command);

// All of a program's `main`: picks the command, runs it, and reports its failure as one line and
// the status 125.
int RunProgram(std::string_view program, std::span<const Command* const> commands, int argc,
               char** argv);

}  // namespace bulkhead::cli
