#pragma once

#include <utility>

namespace bulkhead {

// Runs an undo step when it goes out of scope, unless dismissed.
template <typename Undo>
class [[nodiscard]] Rollback {
 public:
  explicit Rollback(Undo undo) : undo_(std::move(undo)) {}
  Rollback(const Rollback&) = delete;
  Rollback& operator=(const Rollback&) = delete;
  ~Rollback() {
    if (armed_) undo_();
  }

  void Dismiss() { armed_ = false; }

 private:
  Undo undo_;
  bool armed_ = true;
};

}  // namespace bulkhead
