#include "cli/options.h"

#include <algorithm>

#include "base/escape.h"
#include "base/self.h"
#include "base/spelling.h"
#include "cli/console.h"
#include "model/job_result.h"

namespace bulkhead::cli {
namespace {

using Commands = std::span<const Command* const>;

bool IsHelp(std::string_view word) { return word == "--help" || word == "-h"; }

class Parser {
 public:
  Parser(const Command& command, Words words) : command_(command), words_(words) {}

  Result<Arguments> Parse() && {
    while (!words_.empty() && command_.operands != Operands::kForwarded) {
      const std::string_view word = Take();
      if (word == "--") break;
      if (IsHelp(word)) return Arguments{.wants_help = true};
      if (word.starts_with("--")) {
        RETURN_IF_ERROR(LongOption(word));
      } else if (word.size() > 1 && word[0] == '-') {
        RETURN_IF_ERROR(Letters(word.substr(1)));
      } else {
        parsed_.operands.emplace_back(word);
        if (parsed_.operands.size() != CommandStart()) continue;
        RETURN_IF_ERROR(RefuseAmbiguousRest(word));
        break;
      }
    }
    parsed_.operands.insert(parsed_.operands.end(), words_.begin(), words_.end());
    RETURN_IF_ERROR(CheckOperands());
    return std::move(parsed_);
  }

 private:
  std::string_view Take() { return std::exchange(words_, words_.subspan(1)).front(); }

  // Which operand, counted from 1, ends the options. 0 for none.
  size_t CommandStart() const {
    if (command_.operands == Operands::kNameAndCommand) return 2;
    return command_.operands == Operands::kCommand ? 1 : 0;
  }

  static std::string_view LongName(std::string_view word) {
    return word.substr(0, word.find('=')).substr(2);
  }

  const Option* Find(std::string_view name) const {
    const auto found = std::ranges::find(command_.options, name, &Option::name);
    return found == command_.options.end() ? nullptr : &*found;
  }

  Result<> LongOption(std::string_view word) {
    const std::string_view name = LongName(word);
    const Option* option = Find(name);
    if (!option) return Unknown(word.substr(0, name.size() + 2), name);
    if (!word.contains('=')) return Add(*option, std::nullopt);
    return Add(*option, word.substr(name.size() + 3));
  }

  // Switches may be run together, and a value may follow its letter: -ie TZ=UTC, -w/tmp.
  Result<> Letters(std::string_view letters) {
    // "-memory 1g" must not be read as "-m emory".
    if (const std::string_view name = letters.substr(0, letters.find('=')); Find(name)) {
      return Unknown(fmt::format("-{}", name), name);
    }
    while (!letters.empty()) {
      const auto option = std::ranges::find(command_.options, letters[0], &Option::letter);
      if (option == command_.options.end()) {
        return Fail(Code::kInvalid, "{} has no option {}; --help lists those it has", command_.name,
                    Quoted(fmt::format("-{}", letters[0])));
      }
      letters.remove_prefix(1);
      if (letters.starts_with('=')) return Add(*option, letters.substr(1));
      if (!letters.empty() && !option->value.empty()) return Add(*option, letters);
      RETURN_IF_ERROR(Add(*option, std::nullopt));
    }
    return {};
  }

  Result<> Add(const Option& option, std::optional<std::string_view> value) {
    if (option.use == Use::kReserved) {
      return Fail(Code::kInvalid, "--{} {}", option.name,
                  option.help.empty() ? "is not in this version of Bulkhead" : option.help);
    }
    if (option.use == Use::kOnce && parsed_.Has(option.name)) {
      return Fail(Code::kInvalid, "--{} can be given only once", option.name);
    }
    if (option.value.empty()) {
      if (value) return Fail(Code::kInvalid, "--{} takes no value", option.name);
    } else {
      if (!value && !words_.empty() && !words_.front().starts_with("--")) value = Take();
      if (!value || value->empty()) {
        return Fail(Code::kInvalid, "--{0} needs a value: --{0} {1}", option.name, option.value);
      }
    }
    parsed_.options.emplace_back(&option, value.value_or(""));
    return {};
  }

  Failure Unknown(std::string_view typed, std::string_view name) const {
    std::vector<std::string_view> known{"help"};
    for (const Option& option : command_.options) known.push_back(option.name);
    return Fail(Code::kInvalid, "{} has no option {}; the nearest is --{}", command_.name,
                Quoted(typed), NearestWord(name, known));
  }

  // Guessing wrong would run the wrong program, or run it without a limit that was asked for.
  Result<> RefuseAmbiguousRest(std::string_view first) const {
    for (const std::string_view word : words_) {
      if (word == "--" || (word.starts_with("--") && Find(LongName(word)))) {
        return Fail(Code::kInvalid,
                    "it is unclear whether the command starts at {}, since {} follows it; put "
                    "the options first, then --, then the command",
                    Quoted(first), Quoted(word));
      }
    }
    return {};
  }

  Result<> CheckOperands() const {
    const std::vector<std::string>& operands = parsed_.operands;
    if (operands.size() > command_.most_operands) {
      return Fail(Code::kInvalid, "{} is one argument too many; the form is: {} {}",
                  Quoted(operands[command_.most_operands]), command_.name, command_.usage);
    }
    if (operands.size() < command_.least_operands ||
        (command_.operands == Operands::kMixed && std::ranges::count(operands, "") > 0)) {
      return Fail(Code::kInvalid, "{} is missing; the form is: {} {}",
                  command_.operands == Operands::kMixed ? "an argument" : "the command",
                  command_.name, command_.usage);
    }
    return {};
  }

  const Command& command_;
  Words words_;
  Arguments parsed_;
};

std::string_view Group(const Command& command) {
  return command.name.substr(0, command.name.find(' '));
}

// Lists one group's commands, or with an empty `group` all of them.
std::string ProgramHelp(std::string_view program, Commands commands, std::string_view group) {
  Table table;
  for (const Command* command : commands) {
    if (!group.empty() && Group(*command) != group) continue;
    table.push_back({fmt::format("  {}", command->name), std::string(command->summary)});
  }
  return fmt::format(
      "Usage: {0} COMMAND [options]\n\nCommands:\n{1}\n"
      "`{0} COMMAND --help` gives a command's options, and `{0} --version` the version.\n",
      program, Aligned(table));
}

Failure UnknownCommand(Commands commands, std::string_view typed, bool in_group) {
  std::vector<std::string_view> known;
  for (const Command* command : commands) {
    known.push_back(in_group ? command->name : Group(*command));
  }
  return Fail(Code::kInvalid, "there is no command {}; the nearest is '{}'", Quoted(typed),
              NearestWord(typed, known));
}

Result<int> Dispatch(std::string_view program, Commands commands, Words words) {
  if (words.empty()) {
    return Fail(Code::kInvalid, "a command is missing; `{} --help` lists them", program);
  }
  if (words[0] == "--version") return Done(Print(fmt::format("{} {}\n", program, Version())));
  if (IsHelp(words[0]) || words[0] == "help") {
    if (words.size() == 1) return Done(Print(ProgramHelp(program, commands, "")));
    std::vector<std::string_view> asked(words.begin() + 1, words.end());
    if (IsHelp(asked[0]) || asked[0] == "help") asked.clear();
    asked.emplace_back("--help");
    return Dispatch(program, commands, asked);
  }
  const bool in_group = std::ranges::any_of(commands, [&](const Command* command) {
    return Group(*command) == words[0] && command->name.contains(' ');
  });
  if (in_group && words.size() == 1) {
    return Fail(Code::kInvalid, "a command is missing; `{} {} --help` lists them", program,
                words[0]);
  }
  if (in_group && IsHelp(words[1])) return Done(Print(ProgramHelp(program, commands, words[0])));

  std::string name(words[0]);
  if (in_group) name.append(" ").append(words[1]);
  const auto found = std::ranges::find(commands, name, &Command::name);
  if (found == commands.end()) return UnknownCommand(commands, name, in_group);
  const Command& command = **found;
  ASSIGN_OR_RETURN(const Arguments parsed, ParseArguments(command, words.subspan(in_group + 1U)));
  return parsed.wants_help ? Done(Print(CommandHelp(program, command))) : command.run(parsed);
}

}  // namespace

bool Arguments::Has(std::string_view name) const {
  return std::ranges::any_of(options, [&](const auto& given) { return given.first->name == name; });
}

std::optional<std::string> Arguments::Last(std::string_view name) const {
  std::vector<std::string> values = All(name);
  if (values.empty()) return std::nullopt;
  return std::move(values.back());
}

std::vector<std::string> Arguments::All(std::string_view name) const {
  std::vector<std::string> values;
  for (const auto& [option, value] : options) {
    if (option->name == name) values.emplace_back(value);
  }
  return values;
}

Result<Arguments> ParseArguments(const Command& command, Words words) {
  return Parser(command, words).Parse();
}

std::string CommandHelp(std::string_view program, const Command& command) {
  Table table;
  for (const Option& option : command.options) {
    if (option.use == Use::kReserved) continue;
    const std::string letter = option.letter ? fmt::format("-{},", option.letter) : "";
    table.push_back({fmt::format("  {:3} --{} {}{}", letter, option.name, option.value,
                                 option.use == Use::kRepeated ? "..." : ""),
                     std::string(option.help)});
  }
  table.push_back({"  -h, --help", "Print this help"});
  return fmt::format("Usage: {0} {1} {2}\n\n{3}.\n\nOptions:\n{4}\nExample:\n  {0} {1} {5}\n",
                     program, command.name, command.usage, command.summary, Aligned(table),
                     command.example);
}

int RunProgram(std::string_view program, Commands commands, int argc, char** argv) {
  OpenMissingStandardDescriptors();
  const std::vector<std::string_view> words(argv + std::min(argc, 1), argv + argc);
  const Result<int> status = Dispatch(program, commands, words);
  if (status) return *status;
  if (IsBrokenPipe(status.error())) return kExitBrokenPipe;
  Say(status.error().message);
  return kExitRefused;
}

}  // namespace bulkhead::cli
