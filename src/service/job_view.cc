#include "service/job_view.h"

namespace bulkhead {

Task<Result<>> JobView::AwaitSettled(const bool& gone) {
  co_await changed.Until([&] { return settled() || abandoned || gone; });
  if (settled()) co_return Result<>();
  co_return Fail(Code::kUnavailable, "the daemon is shutting down; job {} waits for the next start",
                 result.id.text);
}

}  // namespace bulkhead
