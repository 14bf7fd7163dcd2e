#include "image/environment.h"

#include <gmock/gmock.h>

namespace bulkhead {
namespace {

using ::testing::StartsWith;

TEST(EnvironmentTest, FollowsTheAccount) {
  const Variables variables = DefaultVariables({.name = "app", .home = "/srv/app"});
  EXPECT_EQ(variables.at("HOME"), "/srv/app");
  EXPECT_EQ(variables.at("USER"), "app");
  EXPECT_EQ(variables.at("LOGNAME"), "app");
  EXPECT_THAT(variables.at("PATH"), StartsWith("/srv/app/.local/bin:/usr/local/sbin:"));
}

TEST(EnvironmentTest, DefaultsLeaveTheIndexUsable) {
  const Variables defaults = DefaultVariables({.name = "root", .home = "/root"});
  const Variables offline = OfflineVariables();
  EXPECT_TRUE(offline.contains("PIP_NO_INDEX"));
  for (const auto& [name, value] : offline) EXPECT_FALSE(defaults.contains(name)) << name;
}

}  // namespace
}  // namespace bulkhead
