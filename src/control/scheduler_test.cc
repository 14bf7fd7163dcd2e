#include "control/scheduler.h"

#include <gtest/gtest.h>

#include "control/playback.h"
#include "control/timeline.h"

namespace bulkhead {
namespace {

using namespace std::chrono_literals;
using enum Queue;
using Quotas = std::map<TenantId, Quota>;

Resources Size(uint64_t cpus, uint64_t gibibytes) { return {cpus * 1000, gibibytes << 30}; }
Resources Slots(uint64_t count) { return Size(count, count); }

Bid Job(const std::string& tenant, Resources demand = Slots(1), Queue queue = kInteractive,
        Clock::duration longest = 10min) {
  return {{tenant}, queue, demand, longest};
}

// A job is named for its tenant and its place among that tenant's: a1, a2, b1.
class SchedulerTest : public testing::Test {
 protected:
  std::vector<JobId> Configure(Capacity capacity, const Quotas& quotas = {}) {
    return scheduler_.Reconfigure(capacity, quotas);
  }

  // Each of these gives the jobs that then start.
  std::string Admit() {
    std::string started;
    while (const auto job = scheduler_.AdmitNext(now_)) started += " " + job->text;
    return started.empty() ? "" : started.substr(1);
  }
  std::string Submit(const Bid& bid, int count = 1) {
    for (int i = 0; i < count; ++i) {
      const JobId id{bid.tenant.text + std::to_string(++counts_[bid.tenant])};
      EXPECT_TRUE(scheduler_.Enqueue(id, bid, now_));
    }
    return Admit();
  }
  std::string End(const std::string& job, Clock::duration after = 1s) {
    now_ += after;
    scheduler_.Remove({job}, now_);
    return Admit();
  }

  std::string Why(const std::string& job) {
    const std::optional<Waiting> waiting = scheduler_.Explain({job});
    return waiting ? fmt::format("{}: {}", waiting->reason, waiting->message) : "";
  }
  void ExpectRefused(const Bid& bid, Code code, std::string_view words) {
    const Result<> queued = scheduler_.Enqueue({"refused"}, bid, now_);
    ASSERT_FALSE(queued) << words;
    EXPECT_EQ(queued.error().code, code);
    EXPECT_TRUE(queued.error().message.contains(words)) << queued.error().message;
  }

  Scheduler scheduler_{{Slots(4)}};
  Clock::time_point now_;
  std::map<TenantId, int> counts_;
};

TEST_F(SchedulerTest, OneTenantMayUseAllIdleCapacityInItsOwnOrder) {
  EXPECT_EQ(Submit(Job("a"), 6), "a1 a2 a3 a4");
  EXPECT_EQ(scheduler_.ReservedBy({"a"}), Slots(4));
  EXPECT_EQ(End("a5"), "");
  EXPECT_EQ(End("a2"), "a6");
  EXPECT_EQ(End("a2"), "");
  EXPECT_EQ(scheduler_.reserved(), Slots(4));
}

TEST_F(SchedulerTest, ATenantsBatchJobsDoNotStarveItsLargerInteractiveOne) {
  EXPECT_EQ(Submit(Job("a", Slots(1), kBatch), 8), "a1 a2 a3 a4");
  EXPECT_EQ(Submit(Job("a", Slots(3))), "");
  EXPECT_EQ(End("a1"), "");
  EXPECT_EQ(End("a2"), "");
  EXPECT_EQ(End("a3"), "a9");
  EXPECT_EQ(End("a4"), "a5");
}

TEST_F(SchedulerTest, EachResourceBoundsTheHost) {
  Configure({{4000, 4000, 4000}});
  for (const Resources& demand : {Resources{3000, 1, 1}, {1, 3000, 1}, {1, 1, 3000}}) {
    const std::string first = Submit(Job("a", demand));
    EXPECT_EQ(Submit(Job("b", demand)), "");
    const std::string second = End(first);
    EXPECT_TRUE(second.starts_with("b"));
    End(second);
  }
}

TEST_F(SchedulerTest, WhatHoldsNoCpuIsChargedForItsMemoryButIsNotRunning) {
  Configure({Size(4, 4)}, {{{"a"}, {.max_running = 1}}});
  scheduler_.Reserve({"paused"}, Job("a", Size(0, 3)), now_);
  EXPECT_EQ(Submit(Job("a", Size(1, 1)), 2), "a1");
  EXPECT_EQ(Submit(Job("b", Size(1, 1))), "");
  EXPECT_EQ(End("paused"), "b1");
  EXPECT_TRUE(Why("a2").starts_with("max_running: "));
}

TEST_F(SchedulerTest, EachCapHoldsBackOnlyItsTenant) {
  Configure({Slots(20)}, {{{"a"}, {.max_running = 2}},
                          {{"b"}, {.most = Size(2, 20)}},
                          {{"c"}, {.most = Size(20, 2)}}});
  EXPECT_EQ(Submit(Job("a"), 3), "a1 a2");
  EXPECT_EQ(Submit(Job("b"), 3), "b1 b2");
  EXPECT_EQ(Submit(Job("c"), 3), "c1 c2");
  EXPECT_EQ(Submit(Job("a", Slots(1), kBatch)), "");
  now_ += 1min;
  EXPECT_EQ(Submit(Job("d"), 3), "d1 d2 d3");
  EXPECT_EQ(Why("a3"), "max_running: the tenant is at its max_running of 2");
  EXPECT_EQ(Why("b3"), "max_cpus: it would take the tenant past its max_cpus of 2");
  EXPECT_TRUE(Why("c3").starts_with("max_memory: "));
  EXPECT_EQ(End("a1"), "a3");
  EXPECT_EQ(End("b1"), "b3");
  EXPECT_EQ(End("c1"), "c3");
}

TEST_F(SchedulerTest, AReservationIsKeptWhileItsTenantIsIdle) {
  Configure({Slots(4)}, {{{"r"}, {.guaranteed = Slots(2)}}});
  EXPECT_EQ(Submit(Job("a")), "a1");
  EXPECT_EQ(Submit(Job("b"), 3), "b1");
  EXPECT_EQ(Submit(Job("r"), 3), "r1 r2");
  EXPECT_EQ(End("r1"), "r3");
  EXPECT_EQ(End("r2"), "");
}

TEST_F(SchedulerTest, AReservationIsNoCap) {
  Configure({Slots(4)}, {{{"r"}, {.guaranteed = Slots(1)}}});
  EXPECT_EQ(Submit(Job("r"), 5), "r1 r2 r3 r4");
}

TEST_F(SchedulerTest, ANewReservationWaitsForRoomAndThenGoesFirst) {
  EXPECT_EQ(Submit(Job("a"), 4), "a1 a2 a3 a4");
  EXPECT_EQ(Submit(Job("b")), "");
  Configure({Slots(4)}, {{{"r"}, {.guaranteed = Slots(1)}}});
  EXPECT_EQ(Submit(Job("r")), "");
  EXPECT_EQ(End("a1"), "r1");
  EXPECT_EQ(End("a2"), "b1");
}

TEST_F(SchedulerTest, BatchCannotTakeTheHeadroom) {
  Configure({Slots(4), Slots(1)});
  EXPECT_EQ(Submit(Job("a", Slots(1), kBatch), 9), "a1 a2 a3");
  EXPECT_EQ(Submit(Job("b", Slots(1), kBatch)), "");
  EXPECT_EQ(Why("b1"), "capacity: the capacity that the batch queue may use is taken");
  EXPECT_EQ(Submit(Job("c")), "c1");
  EXPECT_EQ(End("c1", 1min), "");
  EXPECT_EQ(Submit(Job("c")), "c2");
}

TEST_F(SchedulerTest, InteractiveJobsMayUseMoreThanTheHeadroom) {
  Configure({Slots(4), Slots(1)});
  EXPECT_EQ(Submit(Job("a"), 5), "a1 a2 a3 a4");
}

TEST_F(SchedulerTest, ANewcomerGetsTheNextSlotThatFrees) {
  Submit(Job("a"), 500);
  EXPECT_EQ(End("a1", 1h), "a5");
  EXPECT_EQ(Submit(Job("b")), "");
  EXPECT_EQ(End("a2"), "b1");
  EXPECT_EQ(End("b1"), "a6");
}

TEST_F(SchedulerTest, ANewcomerDoesNotPayForAnothersUseOfTheHeadroom) {
  Configure({Slots(4), Slots(1)}, {{{"a"}, {.weight = 10}}, {{"b"}, {.weight = 10}}});
  Submit(Job("a", Slots(1), kBatch), 9);
  Submit(Job("b", Slots(1), kBatch), 9);
  EXPECT_EQ(End("a1"), "b1");
  EXPECT_EQ(Submit(Job("i"), 2), "i1");
  EXPECT_EQ(End("i1", 5min), "i2");
  EXPECT_EQ(Submit(Job("c", Slots(1), kBatch)), "");
  EXPECT_EQ(End("a2"), "c1");
}

TEST_F(SchedulerTest, SmallJobsPassALargeOneOnlyBrieflyOrHarmlessly) {
  Submit(Job("a"), 2);
  EXPECT_EQ(Submit(Job("large", Slots(4))), "");
  EXPECT_EQ(Submit(Job("a")), "a3");
  EXPECT_EQ(End("a3", Scheduler::kPatience), "");
  EXPECT_EQ(Submit(Job("a")), "");
  EXPECT_TRUE(Why("a4").starts_with("fair_share: "));
  EXPECT_EQ(Submit(Job("quick", Slots(1), kInteractive, 1min)), "quick1");
  EXPECT_EQ(End("quick1"), "");
  EXPECT_EQ(End("a1"), "");
  EXPECT_EQ(End("a2"), "large1");
}

TEST_F(SchedulerTest, NobodyWaitsForAJobThatItsOwnTenantIsInTheWayOf) {
  Submit(Job("a"));
  EXPECT_EQ(Submit(Job("a", Slots(4))), "");
  EXPECT_EQ(Why("a2"), "capacity: the tenant's running jobs hold the capacity that it needs");
  EXPECT_EQ(Submit(Job("b")), "b1");
  now_ += 1min;
  EXPECT_EQ(Submit(Job("b"), 2), "b2 b3");
}

TEST_F(SchedulerTest, NobodyWaitsForAJobThatAQuarantinedOneIsInTheWayOf) {
  Submit(Job("q"));
  Submit(Job("large", Slots(4)));
  EXPECT_EQ(Submit(Job("b")), "b1");
  now_ += 1min;
  EXPECT_EQ(Submit(Job("b"), 3), "");
  scheduler_.MarkStuck({"q1"});
  EXPECT_EQ(Admit(), "b2 b3");
  EXPECT_EQ(scheduler_.ReservedBy({"q"}), Slots(1));
}

TEST_F(SchedulerTest, NorForManySuchJobs) {
  Submit(Job("q"));
  scheduler_.MarkStuck({"q1"});
  for (int i = 0; i < 100; ++i) Submit(Job(fmt::format("large{}-", i), Slots(4)));
  EXPECT_EQ(Submit(Job("b")), "b1");
}

TEST_F(SchedulerTest, NorWhileJobsRunWhoseEndWouldNotHelpIt) {
  Configure({Slots(5), Slots(1)}, {{{"r"}, {.guaranteed = Slots(1)}}});
  Submit(Job("q", Slots(1), kBatch));
  scheduler_.MarkStuck({"q1"});
  EXPECT_EQ(Submit(Job("i")), "i1");
  EXPECT_EQ(Submit(Job("r", Slots(1), kBatch)), "r1");
  Submit(Job("large", Slots(3), kBatch));
  EXPECT_EQ(Submit(Job("b", Slots(1), kBatch)), "b1");
  now_ += 1min;
  EXPECT_EQ(Submit(Job("b", Slots(1), kBatch)), "b2");
}

TEST_F(SchedulerTest, ALargeJobIsNotStarvedBehindOneThatWaitsForAQuarantine) {
  Submit(Job("q"));
  scheduler_.MarkStuck({"q1"});
  Submit(Job("huge", Slots(4)));
  EXPECT_EQ(Submit(Job("a"), 9), "a1 a2 a3");
  Submit(Job("large", Slots(3)));
  EXPECT_EQ(End("a1"), "a4");
  EXPECT_EQ(End("a2", 1min), "");
  EXPECT_EQ(End("a3"), "");
  EXPECT_EQ(End("a4"), "large1");
}

TEST_F(SchedulerTest, RefusesAJobThatCanNeverFit) {
  Configure({Slots(8), Slots(2)},
            {{{"r"}, {.guaranteed = Slots(1)}}, {{"capped"}, {.most = Slots(2)}}});
  ExpectRefused(Job("capped", Size(3, 1)), Code::kForbidden, "max_cpus is 2");
  ExpectRefused(Job("capped", Size(1, 3)), Code::kForbidden, "max_memory");
  ExpectRefused(Job("a", Size(9, 1)), Code::kTooLarge, "cpus = 9 but the capacity is 8");
  ExpectRefused(Job("a", Size(1, 9)), Code::kTooLarge, "raise memory under [capacity]");
  ExpectRefused(Job("a", {1, 1, 1}), Code::kTooLarge, "lower --disk");
  ExpectRefused(Job("a", Slots(8)), Code::kTooLarge, "reservations leave 7");
  ExpectRefused(Job("a", Slots(6), kBatch), Code::kTooLarge, "the batch queue may use 5");
  for (const Bid& largest : {Job("capped", Slots(2)), Job("a", Slots(7)), Job("r", Slots(8)),
                             Job("a", Slots(5), kBatch), Job("r", Slots(6), kBatch)}) {
    const std::string started = Submit(largest);
    EXPECT_NE(started, "");
    End(started);
  }
}

TEST_F(SchedulerTest, ExplainsOnlyWaitingJobsAndNamesNoOtherTenants) {
  Submit(Job("a"), 4);
  Submit(Job("b"), 2);
  EXPECT_EQ(Why("a1"), "");
  EXPECT_EQ(Why("absent"), "");
  EXPECT_EQ(Why("b1"), "capacity: the host's capacity is taken");
  EXPECT_EQ(Why("b2"),
            "capacity: it is behind job b1, which waits because the host's capacity is taken");
}

TEST_F(SchedulerTest, NewSettingsApplyToWaitingJobsAndStopNoOthers) {
  Configure({Slots(4)}, {{{"a"}, {.max_running = 1}}});
  EXPECT_EQ(Submit(Job("a"), 6), "a1");
  EXPECT_TRUE(Configure({Slots(4)}, {{{"a"}, {}}}).empty());
  EXPECT_EQ(Admit(), "a2 a3 a4");
  EXPECT_TRUE(Configure({Slots(2)}).empty());
  EXPECT_EQ(scheduler_.reserved(), Slots(4));
  EXPECT_EQ(End("a1"), "");
  EXPECT_EQ(End("a2"), "");
  EXPECT_EQ(End("a3"), "a5");
  Configure({Slots(3)});
  EXPECT_EQ(Admit(), "a6");
}

TEST_F(SchedulerTest, NewSettingsNameTheJobsThatCanNoLongerFit) {
  Submit(Job("a"), 5);
  Submit(Job("b", Slots(3)));
  const std::vector<JobId> only_b{{"b1"}};
  EXPECT_EQ(Configure({Slots(4)}, {{{"b"}, {.most = Slots(2)}}}), only_b);
  EXPECT_TRUE(Configure({Slots(4)}, {{{"b"}, {}}}).empty());
  EXPECT_EQ(Configure({Slots(4)}, {{{"r"}, {.guaranteed = Slots(2)}}}), only_b);
  EXPECT_EQ(Configure({Slots(2)}, {{{"r"}, {}}}), only_b);
}

TEST_F(SchedulerTest, ARecoveredJobIsReservedWhateverTheCapacity) {
  scheduler_.Reserve({"old"}, Job("a", Slots(6)), now_);
  EXPECT_EQ(scheduler_.reserved(), Slots(6));
  EXPECT_EQ(Submit(Job("b")), "");
  EXPECT_EQ(End("old"), "b1");
}

TEST(StarvationTest, ALargeJobStartsSoonAmidAStreamOfSmallOnes) {
  for (const Queue small : {kInteractive, kBatch}) {
    for (const Queue large : {kInteractive, kBatch}) {
      Dice dice(1);
      std::vector<Arrival> jobs{{Job("large", Slots(large == kBatch ? 7 : 8), large), 1s, 10s}};
      for (int i = 0; i < 600; ++i) {
        jobs.push_back(
            {Job(std::to_string(i % 5), Slots(1), small), 1s + dice.UpTo(2s), i * 100ms});
      }
      const auto starts = PlayBack({Slots(8), Slots(1)}, {}, jobs);
      EXPECT_LT(starts.front(), 25s) << Name(small) << " before " << Name(large);
      EXPECT_GT(starts.back(), 100s);
    }
  }
}

struct Load {
  double weight = 1;
  Resources demand = Slots(1);
  std::chrono::milliseconds typical = 10s;
  Clock::duration from{};
};

// The first tenant's dominant share over the second's, while both have jobs waiting.
double ShareRatio(const Resources& total, const std::array<Load, 2>& loads) {
  Dice dice(1);
  Quotas quotas;
  std::vector<Arrival> jobs;
  for (size_t tenant = 0; tenant < loads.size(); ++tenant) {
    const Load& load = loads[tenant];
    const Bid bid = Job(std::to_string(tenant), load.demand);
    quotas[bid.tenant].weight = load.weight;
    for (int i = 0; i < 1000; ++i) {
      jobs.push_back({bid, load.typical / 2 + dice.UpTo(load.typical), load.from});
    }
  }
  const std::vector<Clock::duration> starts = PlayBack({total}, quotas, jobs);
  const Clock::duration from = std::max(loads[0].from, loads[1].from);
  const Clock::duration until = std::min(starts[999], starts[1999]);
  std::array<double, 2> held{};
  for (size_t i = 0; i < jobs.size(); ++i) {
    const Resources& demand = jobs[i].bid.demand;
    const double share =
        std::max(static_cast<double>(demand.millicpus) / static_cast<double>(total.millicpus),
                 static_cast<double>(demand.memory) / static_cast<double>(total.memory));
    held[i / 1000] += share * Milliseconds(std::clamp(starts[i] + jobs[i].lasts, from, until) -
                                           std::clamp(starts[i], from, until));
  }
  return held[0] / held[1];
}

class SharesTest : public testing::TestWithParam<double> {
 protected:
  static void ExpectShares(const Resources& total, Load first, const Load& second) {
    first.weight = GetParam();
    EXPECT_NEAR(ShareRatio(total, {first, second}) / GetParam(), 1, 0.05);
  }
};

TEST_P(SharesTest, FollowTheWeights) { ExpectShares(Slots(8), {}, {}); }
TEST_P(SharesTest, WithOneSlot) { ExpectShares(Slots(1), {}, {}); }
TEST_P(SharesTest, WithUnequalDurations) {
  ExpectShares(Slots(8), {.typical = 30s}, {.typical = 5s});
  ExpectShares(Slots(1), {.typical = 5s}, {.typical = 30s});
}
TEST_P(SharesTest, WithUnequalSizes) {
  ExpectShares(Slots(8), {.demand = Slots(4)}, {});
  ExpectShares(Slots(8), {}, {.demand = Slots(3)});
}
TEST_P(SharesTest, WithShortJobsOfUnequalSizes) {
  ExpectShares(Slots(8), {.demand = Slots(4), .typical = 200ms}, {.typical = 200ms});
}
TEST_P(SharesTest, WithCpuHeavyAgainstMemoryHeavyJobs) {
  ExpectShares(Slots(48), {.demand = Size(2, 1)}, {.demand = Size(1, 2)});
}
TEST_P(SharesTest, WhateverWasUsedWhileTheOtherWasIdle) {
  ExpectShares(Slots(8), {}, {.from = 5min});
}

INSTANTIATE_TEST_SUITE_P(Weights, SharesTest, testing::Values(1, 3));

}  // namespace
}  // namespace bulkhead
