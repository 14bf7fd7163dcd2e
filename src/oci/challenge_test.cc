#include "oci/challenge.h"

#include <gmock/gmock.h>

namespace bulkhead::oci {
namespace {

using ::testing::ElementsAre;

TEST(ChallengeTest, ReadsSeveralWithQuotedCommas) {
  EXPECT_THAT(
      ParseChallenges(
          R"(Basic realm="a \"b\"", BEARER Realm = "https://t",scope="x:pull,push",n=1)"),
      ElementsAre(
          Challenge{"basic", {{"realm", "a \"b\""}}},
          Challenge{"bearer", {{"realm", "https://t"}, {"scope", "x:pull,push"}, {"n", "1"}}}));
}

TEST(ChallengeTest, ReadsWhatItCanOfAMalformedOne) {
  EXPECT_THAT(ParseChallenges("=, a=b"), ElementsAre());
  EXPECT_THAT(ParseChallenges("Bearer realm=\"open"),
              ElementsAre(Challenge{"bearer", {{"realm", "open"}}}));
}

}  // namespace
}  // namespace bulkhead::oci
