#include "check/figures.h"

#include <gmock/gmock.h>

#include <numeric>

#include "base/testing.h"
#include "check/report.h"

namespace bulkhead::check {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(MedianTest, IsTheMiddleOrTheMeanOfTheTwoThere) {
  EXPECT_EQ(Median({7}), 7);
  EXPECT_EQ(Median({900, 1, 2}), 2);
  EXPECT_EQ(Median({4, 900, 1, 2}), 3);
}

TEST(PercentileTest, RoundsTheRankUp) {
  std::vector<double> samples(50);
  std::iota(samples.rbegin(), samples.rend(), 1);
  EXPECT_EQ(Percentile(samples, 95), 48);
  EXPECT_EQ(Percentile(samples, 100), 50);
  EXPECT_EQ(Percentile({3, 9, 1}, 95), 9);
  EXPECT_EQ(Percentile({7}, 95), 7);
}

TEST(JudgeTest, ComparesMediansAndAcceptsTheTargetItself) {
  const Series series[] = {{"ours", {2, 2, 500}}, {"peer", {1, 20, 20}}};
  EXPECT_EQ(Judge({"ours", "peer", 10}, series).value, 10);
  EXPECT_EQ(Judge({"ours", "peer", 10}, series).Met(), true);
  EXPECT_EQ(Judge({"ours", "peer", 10.001}, series).Met(), false);
  EXPECT_EQ(Judge({"peer", "ours", 1}, series).Met(), false);
}

TEST(JudgeTest, GivesNoVerdictWithoutThePeer) {
  const Series series[] = {{"ours", {2}}, {"peer", {}, "not installed"}};
  EXPECT_EQ(Judge({"ours", "peer", 1}, series).Met(), std::nullopt);
}

TEST(VerdictTest, MemoryMustStayBelowItsBound) {
  EXPECT_EQ((Verdict{"peak", Verdict::Kind::kUnderMiB, 64, 63.9}.Met()), true);
  EXPECT_EQ((Verdict{"peak", Verdict::Kind::kUnderMiB, 64, 64}.Met()), false);
}

TEST(SeriesTest, GathersEachPhaseAcrossJobs) {
  Series series;
  series.AddPhasesOf(Must(ParseJson(R"({"timings_ms": {"start": 1, "run": 2.5, "stop": null}})")));
  series.AddPhasesOf(Must(ParseJson(R"({"timings_ms": {"run": 4, "start": 3}})")));
  ASSERT_EQ(series.phases.size(), 2U);
  EXPECT_THAT(series.phases[0].samples_ms, ElementsAre(1, 3));
  EXPECT_THAT(series.phases[1].samples_ms, ElementsAre(2.5, 4));
}

TEST(ReportTest, NeverRoundsAMissUpToItsTarget) {
  const std::string text = ToText({.verdicts = {{"a", Verdict::Kind::kAtLeastTimes, 10, 9.999}}});
  EXPECT_THAT(text, HasSubstr("9.99 times"));
  EXPECT_THAT(text, HasSubstr("MISSED"));
}

TEST(VerdictTest, AtMostIncludesTheTargetAndUnderDoesNot) {
  EXPECT_EQ((Verdict{"", Verdict::Kind::kAtMost, 0, 0}).Met(), true);
  EXPECT_EQ((Verdict{"", Verdict::Kind::kAtMost, 0, 1}).Met(), false);
  EXPECT_EQ((Verdict{"", Verdict::Kind::kUnder, 10, 9.9}).Met(), true);
  EXPECT_EQ((Verdict{"", Verdict::Kind::kUnder, 10, 10}).Met(), false);
}

}  // namespace
}  // namespace bulkhead::check
