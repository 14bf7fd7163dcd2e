#include "config/config.h"

#include <gmock/gmock.h>

#include "base/testing.h"

namespace bulkhead {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;
using ::testing::StartsWith;

Result<Config> Parse(std::string_view text) { return ParseConfig(text, "c.toml"); }

constexpr std::string_view kEveryKey = R"(# A comment.
[capacity]
cpus = 1.5
memory = "128g"
disk = "2TiB"
[storage]
layer_cache = 0
min_free_disk = 1e3
max_input = 1_048_576
max_input_files = "7"
[server]
idle_exit = "1h30m"
stop_timeout = 0.25
[runtime.container]
pool = 1024
)";

TEST(ConfigTest, ReadsEveryKey) {
  const Config expected{.capacity_millicpus = 1500,
                        .capacity_memory = 128 * kGiB,
                        .capacity_disk = 2 * kTiB,
                        .layer_cache = 0,
                        .min_free_disk = 1000,
                        .max_input = kMiB,
                        .max_input_files = 7,
                        .idle_exit = 90min,
                        .stop_timeout = 250ms,
                        .container = {.pool = 1024}};
  EXPECT_EQ(Must(Parse(kEveryKey)), expected);
}

TEST(ConfigTest, KeepsTheDefaultOfEachKeyLeftOut) {
  EXPECT_EQ(Must(Parse("")), Config());
  EXPECT_EQ(Must(Parse("\xef\xbb\xbf")), Config());
  EXPECT_EQ(Must(Parse("[server]\n[runtime]\ncontainer = { pool = 0 }")),
            Config{.container = {.pool = 0}});
}

TEST(ConfigTest, ReadsFilesSavedOnWindows) {
  std::string saved = "\xef\xbb\xbf";
  std::string wide;
  for (const char letter : kEveryKey) {
    saved += letter == '\n' ? "\r\n" : std::string(1, letter);
    wide += {letter, '\0'};
  }
  EXPECT_EQ(Must(Parse(saved)), Must(Parse(kEveryKey)));
  EXPECT_THAT(ErrorOf(Parse(saved + "pol = 1\r\n")), StartsWith("c.toml:16: "));
  EXPECT_THAT(ErrorOf(Parse("\xff\xfe" + wide)), HasSubstr("saved as UTF-16"));
  EXPECT_THAT(ErrorOf(Parse(wide)), HasSubstr("saved as UTF-16"));
}

TEST(ConfigTest, NamesTheLineAndTheCauseOfEachMistake) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"[capacity]\nmemroy = 1", "unknown key 'capacity.memroy'; did you mean capacity.memory?"},
      {"[capacity]\nCPUs = 1", "did you mean capacity.cpus?"},
      {"[server]\npool = 1", "did you mean runtime.container.pool?"},
      {"\n[storgae]", "unknown section 'storgae'; did you mean storage?"},
      {"\n\"capacity.cpus\" = 1", "unknown key"},
      {"\n\"\\u001b\" = 1", "\\x1b"},
      {"\nserver = 1", "write [server]"},
      {"\n[[server]]", "write [server]"},
      {"[capacity]\ncpus = true", "capacity.cpus: 'true' is not a number"},
      {"[runtime.gvisor]\ndirectfs = 'no'", "'no' is not one of true, false"},
      {"[runtime.gvisor]\npath = 'bin/runsc'", "does not start with /"},
      {"[runtime.microvm]\naccelerator = 'hvf'", "'hvf' is not one of kvm, tcg"},
      {"\n[capacity.cpus]", "capacity.cpus: it must be"},
      {"[capacity]\ncpus = 0", "not between 0.01 and 4096"},
      {"[capacity]\ncpus = nan", "not a number"},
      {"[capacity]\nmemory = 128", "a bare number is bytes"},
      {"[capacity]\nmemory = \"lots\"", "'lots' is not a size"},
      {"[capacity]\nmemory = 2g", "not valid TOML"},
      {"[storage]\nlayer_cache = -1", "not a size"},
      {"[storage]\nlayer_cache = 1e30", "too large"},
      {"[server]\nstop_timeout = 0", "less than 1ms"},
      {"[runtime.container]\npool = 1025", "from 0 to 1024"},
      {"[runtime.container]\npool = 1.5", "from 0 to 1024"},
      {"[server]\n[server]", "not valid TOML"},
      {"\n# caf\xe9", "not UTF-8"},
      {"\n" + std::string(300, '.'), "over 256 dots"}};
  for (const auto& [text, cause] : cases) {
    EXPECT_THAT(ErrorOf(Parse(text)), AllOf(StartsWith("c.toml:2: "), HasSubstr(cause))) << text;
  }
}

TEST(ConfigTest, ReadsTemplatesAndTheDomain) {
  const Config config = Must(Parse(R"(server.domain = "Sandbox.Example.com:8443"
[templates.analyst]
image = "base"
runtime = "gvisor"
limits = { memory = "2g", cpus = 2 }
env = { TZ = "UTC" })"));
  EXPECT_EQ(config.domain, "sandbox.example.com:8443");
  const Template expected{
      "base", RuntimeClass::kGvisor, {{"memory", "2g"}, {"cpus", "2"}}, {{"TZ", "UTC"}}};
  EXPECT_EQ(config.templates.at("analyst"), expected);
}

TEST(ConfigTest, NamesTheMistakeInATemplateOrTheDomain) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"[templates.a]\nimgae = 'b'", "did you mean image?"},
      {"[templates.a]\nimage = 1", "templates.a: "},
      {"[templates.a]\nruntime = 'jar'", "'jar'"},
      {"[templates.a]\nlimits = { memory = 'lots' }", "'lots'"},
      {"[templates]\na = 'base'", "write [templates.NAME]"},
      {"[server]\ndomain = 'https://a.example'", "is not a name"},
      {"[server]\ndomain = '127.0.0.1:8080'", "is not a name"}};
  for (const auto& [text, cause] : cases) {
    EXPECT_THAT(ErrorOf(Parse(text)), AllOf(StartsWith("c.toml:2: "), HasSubstr(cause))) << text;
  }
}

TEST(ConfigTest, LoadsAFileAndTellsAMissingOneApart) {
  const TempDir folder;
  folder.Write("good.toml", kEveryKey);
  folder.Write("huge.toml", std::string(kMiB + 1, '\n'));
  EXPECT_EQ(Must(LoadConfig(folder.path() + "/good.toml")).container.pool, 1024);
  EXPECT_EQ(LoadConfig(folder.path() + "/none.toml").error().system_error, ENOENT);
  EXPECT_EQ(LoadConfig(folder.path() + "/huge.toml").error().code, Code::kTooLarge);
}

}  // namespace
}  // namespace bulkhead
