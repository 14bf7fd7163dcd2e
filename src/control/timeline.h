// Simulated time and chance.
#pragma once

#include <functional>
#include <map>
#include <random>

#include "base/clock.h"

namespace bulkhead {

class Timeline {
 public:
  Clock::time_point now() const { return now_; }

  // Events of one moment happen in the order in which they were added.
  void After(Clock::duration delay, std::function<void()> event) {
    events_.emplace(now_ + std::max(delay, Clock::duration::zero()), std::move(event));
  }

  // Lets the next event happen. False if there is none.
  bool Step() {
    if (events_.empty()) return false;
    const auto next = events_.extract(events_.begin());
    now_ = next.key();
    next.mapped()();
    return true;
  }

 private:
  Clock::time_point now_;
  std::multimap<Clock::time_point, std::function<void()>> events_;
};

// It avoids the standard distributions, whose results differ between libraries.
class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}

  uint64_t Between(uint64_t least, uint64_t most) { return least + engine_() % (most - least + 1); }
  bool OneIn(uint64_t count) { return Between(1, count) == 1; }
  Clock::duration UpTo(std::chrono::microseconds most) {
    return std::chrono::microseconds(Between(0, static_cast<uint64_t>(most.count())));
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace bulkhead
