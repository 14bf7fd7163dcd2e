#include "gate/egress/policy.h"

#include <gmock/gmock.h>

#include "base/testing.h"
#include "gate/egress/credentials.h"
#include "gate/egress/tally.h"

namespace bulkhead::egress {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

// Fault 16. "none" and no variables also keep the keys of layers that were built with no network.
TEST(PolicyTest, AnEmptyListReachesNothing) {
  const JobSpec spec{.prepare = PrepareSpec{}, .allow = {"*"}, .services = {"a"}};
  const EgressConfig config{.services = {{"a", {}}}};
  const Policy step = Policy::ForDependencyStep(spec, config);
  EXPECT_EQ(step.ReachOf({"example.com", 80}), Policy::Reach::kNothing);
  EXPECT_EQ(step.RouteTo({"a.service.internal", 80}), nullptr);
  EXPECT_EQ(step.Describe(), "none");
  EXPECT_TRUE(step.variables().empty());

  const Policy run = Policy::ForCommands(spec, config);
  EXPECT_EQ(run.ReachOf({"example.com", 80}), Policy::Reach::kPublic);
  EXPECT_THAT(run.PortsOf("a.service.internal"), ElementsAre(80));
  EXPECT_THAT(run.PortsOf("b.service.internal"), ElementsAre());
}

TEST(CeilingTest, AJobMayAskForNoMoreThanItCovers) {
  const Ceiling ceiling{.allow = {"*.example.com", "db.test:5432", "a.test:80", "*:8443", "npm"}};
  const auto check = [&](const char* entry) {
    return CheckAgainstCeiling({.allow = {entry}}, ceiling, {});
  };
  for (const char* entry : {"A.example.com.", "*.example.com:443", "*.a.example.com",
                            "db.test:5432", "*.b.test:8443", "registry.npmjs.org", "npm"}) {
    EXPECT_TRUE(check(entry)) << entry;
  }
  for (const char* entry : {"example.com", "badexample.com", "*.com", "*", "a.example.com:22",
                            "db.test", "a.test", "pypi"}) {
    EXPECT_THAT(ErrorOf(check(entry)), HasSubstr(fmt::format("allow: '{}'", entry)));
  }
  EXPECT_EQ(check("*").error().code, Code::kForbidden);
}

TEST(CeilingTest, EachListStandsAlone) {
  const EgressConfig config{.services = {{"a", {}}, {"b", {}}}};
  const JobSpec step{.prepare = PrepareSpec{.allow = {"pypi", "a.test:22"}}};
  EXPECT_TRUE(CheckAgainstCeiling(step, {.prepare_allow = {"*"}}, config));
  EXPECT_THAT(ErrorOf(CheckAgainstCeiling(step, {.allow = {"*"}}, config)),
              HasSubstr("prepare.allow: 'pypi'"));
  EXPECT_TRUE(CheckAgainstCeiling({.services = {"a"}}, {.services = {"a"}}, config));
  for (const char* name : {"b", "absent"}) {
    EXPECT_THAT(ErrorOf(CheckAgainstCeiling({.services = {name}}, {.services = {"a"}}, config)),
                HasSubstr("more than this tenant's policy"));
  }
  EXPECT_FALSE(CheckAgainstCeiling({.services = {"absent"}}, {.services = {"*"}}, config));
}

TEST(CeilingTest, IsValidatedByList) {
  const EgressConfig config{.services = {{"a", {}}}};
  EXPECT_TRUE(ValidateCeiling({{"*", "[::1]:80"}, {"pypi"}, {"*", "a"}}, config));
  EXPECT_THAT(ErrorOf(ValidateCeiling({.allow = {"a*.b"}}, config)), HasSubstr("allow: 'a*.b'"));
  EXPECT_THAT(ErrorOf(ValidateCeiling({.prepare_allow = {""}}, config)),
              HasSubstr("prepare_allow"));
  EXPECT_THAT(ErrorOf(ValidateCeiling({.services = {"b"}}, config)), HasSubstr("[services.b]"));
}

TEST(TallyTest, AllowedHostsCannotCrowdOutADenial) {
  Tally tally(/*in_prepare=*/true);
  for (int number = 0; number < 300; ++number) tally.Allow({fmt::format("a{}", number), 80});
  tally.Count({Ruling::kNotListed, {"files.pythonhosted.org", 443}});
  EXPECT_EQ(tally.Counts().size(), Tally::kMaxEntries + 2);
  EXPECT_THAT(tally.Warnings(), ElementsAre(HasSubstr("add --prepare-allow pypi")));
}

TEST(TallyTest, SuggestsAPresetForInstallsOnly) {
  EXPECT_THAT(SuggestPreset({"sh", "-c", "cd x&&/usr/bin/apt-get -y install z"}, false).value(),
              HasSubstr("--allow debian"));
  EXPECT_EQ(SuggestPreset({"sh", "-c", "make install; npm test"}, false), std::nullopt);
}

TEST(CredentialsTest, ReadsOneLineAndNeverQuotesIt) {
  const TempDir folder;
  const HeaderSource source{HeaderSource::Kind::kFile, folder.path() + "/token"};
  const EgressConfig config{.services = {{"a", {.headers = {{"X-Key", source}}}}}};
  folder.Write("token", "\xef\xbb\xbf hunter2\r\n");
  EXPECT_EQ(Must(ReadHeaderValue(source)), "hunter2");
  EXPECT_TRUE(CheckCredentials(config));
  for (const char* content : {"", "\n", "hunter2\nX: y", "\xff\xfehunter2"}) {
    folder.Write("token", content);
    EXPECT_THAT(ErrorOf(CheckCredentials(config)),
                AllOf(HasSubstr("services.a.headers.X-Key"), Not(HasSubstr("hunter2"))));
  }
}

}  // namespace
}  // namespace bulkhead::egress
