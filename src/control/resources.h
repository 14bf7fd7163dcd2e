// What jobs reserve, and how much of it a host and a tenant have.
#pragma once

#include <algorithm>
#include <cstdint>

namespace bulkhead {

// Large enough to hold no job back, and small enough to add up.
constexpr uint64_t kUnlimited = UINT64_MAX / 4;

struct Resources {
  uint64_t millicpus = 0;
  uint64_t memory = 0;
  uint64_t disk = 0;

  bool operator==(const Resources&) const = default;

  bool FitsIn(const Resources& room) const {
    return millicpus <= room.millicpus && memory <= room.memory && disk <= room.disk;
  }
};

inline Resources operator+(const Resources& left, const Resources& right) {
  return {left.millicpus + right.millicpus, left.memory + right.memory, left.disk + right.disk};
}

// Stops at zero.
inline Resources operator-(const Resources& left, const Resources& right) {
  const auto less = [](uint64_t from, uint64_t taken) { return from - std::min(from, taken); };
  return {less(left.millicpus, right.millicpus), less(left.memory, right.memory),
          less(left.disk, right.disk)};
}

inline Resources Max(const Resources& left, const Resources& right) {
  return left + (right - left);
}

struct Capacity {
  Resources total;
  Resources headroom;  // The part that batch jobs cannot take.

  bool operator==(const Capacity&) const = default;
};

// A tenant's claim on the capacity.
struct Quota {
  double weight = 1;
  uint64_t max_running = kUnlimited;
  Resources most{kUnlimited, kUnlimited, kUnlimited};
  Resources guaranteed;  // Kept from the others even while the tenant is idle.

  bool operator==(const Quota&) const = default;
};

}  // namespace bulkhead
