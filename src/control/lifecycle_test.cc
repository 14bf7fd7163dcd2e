#include "control/lifecycle.h"

#include <gtest/gtest.h>

#include <random>
#include <set>

namespace bulkhead {
namespace {

using enum Outcome;
using enum Action::Kind;
using Actions = std::vector<Action>;
using L = Lifecycle;

Action Published(Outcome outcome, bool partial = false) {
  return {kFinish, outcome, true, partial};
}
Action Discarded(Outcome outcome) { return {kFinish, outcome}; }

Lifecycle After(L::Policy policy, std::initializer_list<L::Event> events) {
  Lifecycle job(policy);
  for (const L::Event& event : events) EXPECT_FALSE(job.Apply(event).empty());
  return job;
}

TEST(LifecycleTest, PublishesOnlyAfterTheStopIsConfirmed) {
  Lifecycle job({});
  EXPECT_EQ(job.Apply(L::Admitted{}), (Actions{{kPersist}, {kExecute}}));
  EXPECT_EQ(job.Apply(L::Ended{1, kFailed}), (Actions{{kStop}}));
  EXPECT_EQ(job.Apply(L::Imported{1, {}}), Actions{});
  EXPECT_EQ(job.Apply(L::StopConfirmed{1}), (Actions{{kImport}}));
  EXPECT_EQ(job.Apply(L::StopOverdue{1}), Actions{});
  EXPECT_EQ(job.Apply(L::Imported{1, {}}), (Actions{{kRelease}, Published(kFailed)}));
  EXPECT_EQ(job.Apply(L::Cancelled{}), Actions{});
  EXPECT_EQ(job.outcome(), kFailed);
}

TEST(LifecycleTest, PublishesAfterATimeoutOnlyWhenAsked) {
  Lifecycle plain = After({}, {L::Admitted{}, L::Ended{1, kTimedOut}});
  EXPECT_EQ(plain.Apply(L::StopConfirmed{1}), (Actions{{kRelease}, Discarded(kTimedOut)}));
  Lifecycle always =
      After({.publish_always = true}, {L::Admitted{}, L::Ended{1, kTimedOut}, L::StopConfirmed{1}});
  EXPECT_EQ(always.Apply(L::Imported{1, {}}), (Actions{{kRelease}, Published(kTimedOut, true)}));
}

TEST(LifecycleTest, OnlyAQueuedJobIsDropped) {
  Lifecycle queued({.retries = 1});
  EXPECT_EQ(queued.Apply(L::Dropped{kTimedOut}), (Actions{{kDequeue}, Discarded(kTimedOut)}));
  EXPECT_EQ(queued.Apply(L::Admitted{}), Actions{});

  Lifecycle retried = After({.retries = 1}, {L::Admitted{}});
  EXPECT_EQ(retried.Apply(L::Dropped{kError}), Actions{});
  EXPECT_EQ(retried.Apply(L::Ended{1, kLost}), (Actions{{kStop}}));
  EXPECT_EQ(retried.Apply(L::Dropped{kError}), Actions{});
  EXPECT_FALSE(retried.Apply(L::StopConfirmed{1}).empty());
  EXPECT_EQ(retried.Apply(L::Dropped{kError}), (Actions{{kDequeue}, Discarded(kError)}));
}

TEST(LifecycleTest, AReleasedJobIsNeitherPublishedNorRetried) {
  Lifecycle job =
      After({.retries = 1}, {L::Admitted{}, L::Ended{1, kSucceeded}, L::StopOverdue{1}});
  EXPECT_EQ(job.Apply(L::Released{}), (Actions{{kRelease}, Discarded(kLost)}));
  EXPECT_EQ(job.Apply(L::StopConfirmed{1}), Actions{});

  Lifecycle cancelled = After({}, {L::Admitted{}, L::Cancelled{}, L::StopOverdue{1}});
  EXPECT_EQ(cancelled.Apply(L::Released{}), (Actions{{kRelease}, Discarded(kCancelled)}));
}

TEST(LifecycleTest, OnlyAQuarantinedJobIsReleased) {
  EXPECT_EQ(After({}, {}).Apply(L::Released{}), Actions{});
  EXPECT_EQ(After({}, {L::Admitted{}}).Apply(L::Released{}), Actions{});
  EXPECT_EQ(After({}, {L::Admitted{}, L::Cancelled{}}).Apply(L::Released{}), Actions{});
  Lifecycle importing =
      After({}, {L::Admitted{}, L::Ended{1, kFailed}, L::StopOverdue{1}, L::StopConfirmed{1}});
  EXPECT_EQ(importing.Apply(L::Released{}), Actions{});
}

TEST(LifecycleTest, AFailedImportReplacesTheOutcome) {
  Lifecycle job = After({}, {L::Admitted{}, L::Ended{1, kSucceeded}, L::StopConfirmed{1}});
  EXPECT_EQ(job.Apply(L::Imported{1, kOutputLimit}),
            (Actions{{kRelease}, Discarded(kOutputLimit)}));
}

TEST(LifecycleTest, QuarantineKeepsTheReservationThenCarriesOn) {
  Lifecycle job = After({}, {L::Admitted{}, L::Ended{1, kSucceeded}});
  EXPECT_EQ(job.Apply(L::StopOverdue{1}), (Actions{{kPersist}}));
  EXPECT_EQ(job.state(), JobState::kQuarantined);
  EXPECT_EQ(job.Apply(L::StopConfirmed{1}), (Actions{{kImport}}));
  EXPECT_EQ(job.Apply(L::Imported{1, {}}), (Actions{{kRelease}, Published(kSucceeded)}));
}

TEST(LifecycleTest, CancelWorksFromEveryState) {
  Lifecycle queued({});
  EXPECT_EQ(queued.Apply(L::Cancelled{}), (Actions{{kDequeue}, Discarded(kCancelled)}));

  const Actions end{{kRelease}, Discarded(kCancelled)};
  for (Lifecycle job : {After({.retries = 1}, {L::Admitted{}}),
                        After({.retries = 1}, {L::Admitted{}, L::Ended{1, kLost}}),
                        After({}, {L::Admitted{}, L::Ended{1, kSucceeded}, L::StopOverdue{1}})}) {
    EXPECT_EQ(job.Apply(L::Cancelled{}).back(), Action{kPersist});
    EXPECT_EQ(job.Apply(L::StopConfirmed{1}), end);
  }
  Lifecycle importing =
      After({}, {L::Admitted{}, L::Ended{1, kSucceeded}, L::StopConfirmed{1}, L::Cancelled{}});
  EXPECT_EQ(importing.Apply(L::Imported{1, kError}), end);
}

TEST(LifecycleTest, RetriesALostJobAsANewGeneration) {
  Lifecycle job = After({.retries = 1}, {L::Admitted{}, L::Ended{1, kLost}});
  EXPECT_EQ(job.Apply(L::StopConfirmed{1}), (Actions{{kRelease}, {kPersist}, {kEnqueue}}));
  EXPECT_EQ(job.outcome(), std::nullopt);
  EXPECT_EQ(job.Apply(L::Admitted{}), (Actions{{kPersist}, {kExecute}}));
  EXPECT_EQ(job.Apply(L::Ended{1, kSucceeded}), Actions{});
  EXPECT_EQ(job.Apply(L::Ended{2, kLost}), (Actions{{kStop}}));
  EXPECT_EQ(job.Apply(L::StopConfirmed{1}), Actions{});
  EXPECT_EQ(job.Apply(L::StopConfirmed{2}), (Actions{{kRelease}, Discarded(kLost)}));
}

TEST(LifecycleTest, ARestartLosesWhatWasUnderWay) {
  Lifecycle queued({}, JobState::kQueued, 1, {});
  EXPECT_EQ(queued.Apply(L::Restarted{}), (Actions{{kEnqueue}}));

  Lifecycle held({}, JobState::kQuarantined, 1, kSucceeded);
  EXPECT_EQ(held.Apply(L::Restarted{}), (Actions{{kStop}}));
  EXPECT_EQ(held.state(), JobState::kQuarantined);
  EXPECT_EQ(held.Apply(L::StopConfirmed{1}), (Actions{{kRelease}, Discarded(kLost)}));

  Lifecycle cancelled({.retries = 3}, JobState::kStopping, 2, kCancelled);
  EXPECT_EQ(cancelled.Apply(L::Restarted{}), (Actions{{kStop}}));
  EXPECT_EQ(cancelled.Apply(L::StopConfirmed{2}), (Actions{{kRelease}, Discarded(kCancelled)}));
}

// Plays the service: feeds one job random events and crashes, keeps its own account of the world,
// and checks each action against that account.
class Simulation {
 public:
  explicit Simulation(uint32_t seed)
      : random_(seed), policy_{Pick(3), Pick(2) == 0}, job_(policy_), stored_(job_) {}

  Action Run() {
    for (uint32_t steps = Pick(80); steps > 0; --steps) {
      if (Pick(30) == 0 && !finish_) Crash();
      Feed(RandomEvent());
    }
    // From any state, the events that a healthy host owes the job bring it to an end.
    Feed(L::Admitted{});
    Feed(L::Ended{generation_, kSucceeded});
    Feed(L::StopConfirmed{generation_});
    Feed(L::Imported{generation_, {}});
    Feed(L::Cancelled{});
    EXPECT_TRUE(finish_);
    return finish_.value_or(Action{});
  }

 private:
  uint32_t Pick(size_t count) { return static_cast<uint32_t>(random_() % count); }

  L::Event RandomEvent() {
    const uint32_t generation = Pick(4) == 0 ? Pick(4) : generation_;
    if (Pick(40) == 0) return L::Cancelled{};
    const std::array<L::Event, 8> events{
        L::Admitted{},
        L::Ended{generation, static_cast<Outcome>(Pick(kOutcomeNames.size()))},
        L::Ended{generation, kLost},
        L::StopConfirmed{generation},
        L::StopOverdue{generation},
        L::Imported{generation, {}},
        L::Imported{generation, Pick(2) == 0 ? kOutputLimit : kError},
        L::Restarted{}};
    return events[Pick(events.size())];
  }

  void Crash() {
    job_ = Lifecycle(policy_, stored_.state(), stored_.generation(), stored_.outcome());
    reserved_ = alive_ = stored_.state() != JobState::kQueued;
    waiting_ = stopping_ = importing_ = false;
    if (alive_) ended_ = kLost;
    Feed(L::Restarted{});
  }

  void Feed(const L::Event& event) {
    Observe(event);
    for (const Action& action : job_.Apply(event)) CarryOut(action);
    EXPECT_EQ(Lifecycle(job_).Apply(event), Actions{}) << "a duplicate did something";
    EXPECT_EQ(job_.generation(), generation_);
    EXPECT_EQ(job_.state() == JobState::kFinished, finish_.has_value());
    EXPECT_EQ(job_.state() == JobState::kQueued, waiting_);
    if (job_.state() == JobState::kQuarantined) {
      EXPECT_TRUE(reserved_ && alive_ && stored_.state() == JobState::kQuarantined);
    }
  }

  void Observe(const L::Event& event) {
    if (std::holds_alternative<L::Cancelled>(event)) cancelled_ = true;
    if (const auto* end = std::get_if<L::Ended>(&event);
        end && end->generation == generation_ && alive_ && !stopping_) {
      ended_ = end->outcome;
      cancelled_ |= ended_ == kCancelled;
    }
    if (const auto* stop = std::get_if<L::StopConfirmed>(&event);
        stop && stop->generation == generation_ && stopping_) {
      alive_ = stopping_ = false;
    }
    if (const auto* import = std::get_if<L::Imported>(&event);
        import && import->generation == generation_ && importing_) {
      importing_ = false;
      ended_ = import->failure.value_or(ended_);
    }
  }

  bool Publishable() const {
    const bool cut_short = ended_ == kTimedOut || ended_ == kOutOfMemory;
    return !cancelled_ &&
           (ended_ == kSucceeded || ended_ == kFailed || (cut_short && policy_.publish_always));
  }

  void CarryOut(const Action& action) {
    EXPECT_FALSE(finish_);
    switch (action.kind) {
      case kEnqueue:
        EXPECT_FALSE(std::exchange(waiting_, true) || reserved_ || cancelled_);
        if (executed_ == generation_) {
          EXPECT_EQ(ended_, kLost);
          EXPECT_LE(generation_++, policy_.retries);
        }
        break;
      case kDequeue:
        EXPECT_TRUE(std::exchange(waiting_, false));
        break;
      case kExecute:
        EXPECT_TRUE(std::exchange(waiting_, false) && stored_.state() == JobState::kRunning);
        EXPECT_EQ(++executed_, generation_);
        reserved_ = alive_ = true;
        break;
      case kStop:
        EXPECT_TRUE(alive_ && !std::exchange(stopping_, true));
        break;
      case kImport:
        EXPECT_TRUE(!alive_ && Publishable() && !std::exchange(importing_, true));
        break;
      case kRelease:
        EXPECT_TRUE(!alive_ && std::exchange(reserved_, false));
        break;
      case kPersist:
        stored_ = job_;
        break;
      case kFinish:
        CheckFinish(action);
        break;
    }
  }

  void CheckFinish(const Action& action) {
    EXPECT_FALSE(alive_ || reserved_ || waiting_ || importing_);
    EXPECT_EQ(action.outcome, cancelled_ ? kCancelled : ended_);
    EXPECT_EQ(action.publish, Publishable());
    EXPECT_EQ(action.partial, Publishable() && ended_ != kSucceeded && ended_ != kFailed);
    if (action.outcome == kLost) EXPECT_EQ(generation_, policy_.retries + 1);
    finish_ = action;
  }

  std::minstd_rand random_;
  L::Policy policy_;
  Lifecycle job_;
  Lifecycle stored_;
  uint32_t generation_ = 1;
  uint32_t executed_ = 0;
  Outcome ended_ = kError;
  std::optional<Action> finish_;
  bool waiting_ = true;
  bool reserved_ = false;
  bool alive_ = false;
  bool stopping_ = false;
  bool importing_ = false;
  bool cancelled_ = false;
};

TEST(LifecycleTest, KeepsPromises5And6And10UnderRandomEventsAndCrashes) {
  std::set<Outcome> reached;
  for (uint32_t seed = 1; seed <= 5000; ++seed) {
    reached.insert(Simulation(seed).Run().outcome);
    ASSERT_FALSE(HasFailure()) << "seed " << seed;
  }
  EXPECT_EQ(reached.size(), kOutcomeNames.size());
}

}  // namespace
}  // namespace bulkhead
