#include "model/job_spec.h"

#include <gmock/gmock.h>

#include "base/testing.h"

namespace bulkhead {
namespace {

using ::testing::HasSubstr;

Result<JobSpec> Parse(std::string_view text) {
  ASSIGN_OR_RETURN(const json::value body, ParseJson(text));
  return ParseJobSpec(body);
}

TEST(JobSpecTest, OnlyTheCommandIsRequired) {
  EXPECT_EQ(Must(Parse(R"({"command": ["true"], "image": null})")), JobSpec{.command = {"true"}});
  EXPECT_THAT(ErrorOf(Parse("{}")), HasSubstr("command is required"));
}

TEST(JobSpecTest, SurvivesBeingStored) {
  const JobSpec spec = Must(Parse(R"({
    "image": "base", "runtime": "gvisor", "steps": ["a", "b"], "command": ["c", ""],
    "prepare": {"command": "p", "inputs": ["*.txt"], "timeout": "1.5s", "no_cache": true,
                "allow": ["pypi"]},
    "env": {"TZ": "UTC"}, "user": "7:8", "workdir": "/tmp", "collect": ["*.log"],
    "publish": "always", "retries": 2, "labels": {"ticket": "42"}, "allow": ["a.example"],
    "services": ["billing"],
    "limits": {"memory": "512m", "cpus": 0.25, "timeout": "1ms", "max_files": 3}})"));
  EXPECT_EQ(spec.limits.memory, 512 * kMiB);
  EXPECT_EQ(spec.limits.millicpus, 250U);
  EXPECT_EQ(Must(Parse(JsonText(ToJson(spec)))), spec);
}

TEST(JobSpecTest, NamesWhatIsWrong) {
  const auto error = [](std::string_view field) {
    return ErrorOf(Parse(fmt::format(R"({{"command": ["true"], {}}})", field)));
  };
  EXPECT_THAT(error(R"("imgae": "x")"), HasSubstr("'imgae'; the nearest known one is 'image'"));
  EXPECT_THAT(error(R"("limits": {"memroy": 1})"), HasSubstr("'limits.memory'"));
  EXPECT_THAT(error(R"("limits": {"memory": "lots"})"), HasSubstr("limits.memory: 'lots'"));
  EXPECT_THAT(error(R"("limits": {"timeout": 0})"), HasSubstr("limits.timeout"));
  EXPECT_THAT(error(R"("limits": {"pids": -1})"), HasSubstr("limits.pids"));
  EXPECT_THAT(error(R"("steps": "make")"), HasSubstr("steps must be a list of strings"));
  EXPECT_THAT(error(R"("env": {"A=B": "c"})"), HasSubstr("env: the name 'A=B'"));
  EXPECT_THAT(error(R"("env": {"A": "\u0000"})"), HasSubstr("NUL"));
  EXPECT_THAT(error(R"("input": "../../etc")"), HasSubstr("not a digest"));
  EXPECT_THAT(error(R"("collect": ["../x"])"), HasSubstr("leaves the project"));
  EXPECT_THAT(error(R"("allow": ["a b"])"), HasSubstr("allow: 'a b' is not a host name"));
}

TEST(JsonTest, TakesAByteOrderMarkAndRefusesDeepNesting) {
  EXPECT_TRUE(ParseJson("\xef\xbb\xbf{}\r\n"));
  EXPECT_TRUE(ParseJson(std::string(kMaxJsonDepth, '[') + std::string(kMaxJsonDepth, ']')));
  EXPECT_THAT(ErrorOf(ParseJson(std::string(100'000, '['))), HasSubstr("too deep"));
}

}  // namespace
}  // namespace bulkhead
