#include "service/inspections.h"

#include "base/rollback.h"
#include "model/json.h"
#include "runtime/inspect.h"

namespace bulkhead {
namespace {

// Written anew, so that a client gets well-formed and escaped JSON whatever the inspector said.
Result<std::string> Rewritten(std::string_view text) {
  const Result<json::value> answer = ParseJson(text);
  if (answer && answer->is_object()) return JsonText(*answer);
  return Fail(Code::kInvalid, "the inspector's answer is malformed");
}

}  // namespace

Task<Result<std::string>> Inspections::Answer(Inspection inspection) {
  Share& share = shares_[inspection.tenant.text];
  if (share.unfinished >= kMaxUnfinishedOfTenant) {
    co_return Fail(Code::kBusy, "{} inspections are unfinished already; try again when one ends",
                   kMaxUnfinishedOfTenant);
  }
  ++share.unfinished;
  const Rollback leave([&] { --share.unfinished; });

  InspectionSource source;
  std::shared_ptr<const Input> input;
  std::shared_ptr<const Archive> archive;
  if (inspection.input) {
    CO_ASSIGN_OR_RETURN(input, inputs_.Use(inspection.tenant, *inspection.input));
    source.tree = input->path + "/scratch";
  } else {
    CO_ASSIGN_OR_RETURN(archive,
                        co_await inputs_.Receive(inspection.tenant, std::move(inspection.upload)));
    CO_ASSIGN_OR_RETURN(source.archive,
                        OpenPath(fmt::format("/proc/self/fd/{}", archive->file.get()), O_RDONLY));
  }
  const Semaphore::Permit turn = co_await share.inspectors.Acquire();
  const Semaphore::Permit permit = co_await inspectors_.Acquire();
  wire::InspectRequest request{std::move(inspection.question),
                               unpacker_.LimitsFor(wire::TreeKind::kProject)};
  CO_ASSIGN_OR_RETURN(
      const std::string text,
      co_await RunInspector(jail_, std::move(source), std::move(request), inspection.timeout));
  co_return co_await site_.workers.Run([&] { return Rewritten(text); });
}

}  // namespace bulkhead
