// Asks each question of made-up projects, whose files mix raw bytes with the words of their format.
#include <fuzzer/FuzzedDataProvider.h>

#include "base/escape.h"
#include "helper/inspect/answer.h"
#include "helper/inspect/lines.h"

namespace bulkhead::inspect {
namespace {

constexpr wire::UnpackLimits kLimits{.max_entries = 12, .max_depth = 3};

constexpr const char* kNames[] = {"t.csv",
                                  "requirements.txt",
                                  "setup.py",
                                  "setup.cfg",
                                  "pyproject.toml",
                                  "Cargo.toml",
                                  "package.json",
                                  "a.pth",
                                  "a",
                                  "a/b",
                                  "a/setup.py",
                                  "..",
                                  "../a",
                                  "/a",
                                  "."};

constexpr const char* kWords[] = {"\n",
                                  "\r\n",
                                  ",",
                                  ";",
                                  "\t",
                                  "\"",
                                  "'",
                                  " ",
                                  "=",
                                  "[",
                                  "]",
                                  "{",
                                  "}",
                                  "(",
                                  ")",
                                  "#",
                                  "\\",
                                  "-",
                                  ".",
                                  "1",
                                  "204",
                                  "1.5",
                                  "e9",
                                  "€",
                                  "%",
                                  "a",
                                  "n/a",
                                  "Total",
                                  "sep=",
                                  "a,b\n",
                                  "x,1\n",
                                  "\xff\xfe",
                                  "-r ",
                                  "import ",
                                  "install_requires=",
                                  "[options]\n",
                                  "[project]\n",
                                  "[package]\n",
                                  "[dependencies]\n",
                                  "dependencies=",
                                  "{\"scripts\":{\"install\":"};

std::string MakeText(FuzzedDataProvider& input) {
  std::string text;
  for (int left = input.ConsumeIntegralInRange(0, 24); left > 0 && input.remaining_bytes() > 0;
       --left) {
    const size_t word = input.ConsumeIntegralInRange<size_t>(0, std::size(kWords));
    text += word < std::size(kWords) ? kWords[word] : input.ConsumeRandomLengthString(20);
  }
  return text;
}

wire::Question MakeQuestion(FuzzedDataProvider& input) {
  const int kind = input.ConsumeIntegralInRange(0, 7);
  if (kind < 3) return {wire::AskOverview{}, 3};
  if (kind == 3) return {wire::AskRead{"t.csv", 1, 9, input.ConsumeIntegralInRange(0U, 9U)}, 3};
  if (kind == 4) return {wire::AskGrep{"1"}, 3};
  wire::AskTable ask{"t.csv"};
  if (input.ConsumeBool()) ask.group_by = "1";
  if (input.ConsumeBool()) ask.header_line = input.ConsumeIntegralInRange(0, 2);
  if (input.ConsumeBool()) ask.delimiter = input.PickValueInArray({',', ' ', '\0', '\r', '\n'});
  if (input.ConsumeBool())
    ask.total_rows = ask.short_rows =
        input.PickValueInArray({wire::Rows::kKeep, wire::Rows::kSkip});
  return {ask, 3};
}

void Fuzz(FuzzedDataProvider input) {
  CHECK(PrepareToReadText());
  const wire::Question question = MakeQuestion(input);
  std::vector<std::pair<Entry, std::string>> members;
  const bool is_overview = std::holds_alternative<wire::AskOverview>(question.subject);
  if (!is_overview) members.emplace_back(Entry{.name = "t.csv"}, MakeText(input));
  while (input.remaining_bytes() > 0 && members.size() < (is_overview ? 4 : 1)) {
    Entry entry{.name = input.PickValueInArray(kNames)};
    if (input.ConsumeBool()) {
      entry.type = static_cast<EntryType>(input.ConsumeIntegralInRange(0, 4));
      entry.link_target = input.PickValueInArray(kNames);
    }
    members.emplace_back(entry, entry.type == EntryType::kFile ? MakeText(input) : "");
  }
  const Source source = [&](const Visitor& visit) -> Result<> {
    for (const auto& [entry, text] : members) {
      ASSIGN_OR_RETURN(const bool more, visit(entry, ContentOf(text)));
      if (!more) break;
    }
    return {};
  };
  const Result<json::object> answer = Answer(source, {question, kLimits});
  CHECK(answer || answer.error().code != Code::kInternal);
  CHECK(answer || IsUtf8(answer.error().message));
}

}  // namespace
}  // namespace bulkhead::inspect

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  bulkhead::inspect::Fuzz(FuzzedDataProvider(data, size));
  return 0;
}
