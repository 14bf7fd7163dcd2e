#include "image/job_defaults.h"

#include <gmock/gmock.h>

#include "base/testing.h"

namespace bulkhead {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Pair;

JobSpec Completed(JobSpec spec, uint32_t uid = 1000) {
  const oci::ImageConfig config{.env = {{"HOME", "/root"}, {"PATH", "/opt"}},
                                .workdir = "/app",
                                .entrypoint = {"entry"},
                                .cmd = {"cmd"}};
  Must(ApplyImageDefaults(config, {.uid = uid, .home = "/home/me"}, spec));
  return spec;
}

TEST(JobDefaultsTest, TheJobsOwnSettingsWin) {
  const JobSpec own{.command = {"ls"}, .env = {{"HOME", "/h"}, {"PATH", "/p"}}, .workdir = "/w"};
  EXPECT_EQ(Completed(own), own);
  EXPECT_THAT(Completed({}).command, ElementsAre("entry", "cmd"));
  EXPECT_EQ(Completed(Completed({})), Completed({}));
}

TEST(JobDefaultsTest, AJobWithInputStartsInScratch) {
  EXPECT_EQ(Completed({}).workdir, "/app");
  EXPECT_EQ(Completed({.files = {{"a", ""}}}).workdir, "");
  EXPECT_EQ(Completed({.input = "sha256:" + std::string(64, 'a')}).workdir, "");
}

TEST(JobDefaultsTest, AnOrdinaryUserKeepsAHomeAndItsScripts) {
  EXPECT_THAT(Completed({}).env, ElementsAre(Pair("PATH", "/opt:/home/me/.local/bin")));
  EXPECT_THAT(Completed({}, 0).env, ElementsAre(Pair("HOME", "/root"), Pair("PATH", "/opt")));
}

TEST(JobDefaultsTest, SomebodyMustGiveACommand) {
  JobSpec spec{.image = "plain"};
  EXPECT_THAT(ErrorOf(ApplyImageDefaults({}, {}, spec)), HasSubstr("'plain' has none"));
}

}  // namespace
}  // namespace bulkhead
