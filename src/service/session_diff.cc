// The part of Sessions that writes a patch.
#include "gate/patch/tree_patch.h"
#include "service/execution.h"
#include "service/input_variants.h"
#include "service/sessions.h"

namespace bulkhead {

Task<Result<SessionPatch>> Sessions::Diff(Ref session, std::string actor) {
  CO_RETURN_IF_ERROR(site_.storage.CheckSpace());
  SessionPatch patch;
  CO_ASSIGN_OR_RETURN(patch.file, site_.storage.MakeFile());
  const JobSpec spec{.patch = true, .limits = session->spec.job.limits};
  const std::atomic<bool> cancelled = false;
  const auto work = [&](const Remains& remains, const std::string& input) -> Result<> {
    ASSIGN_OR_RETURN(const Dir before, OpenInputFiles(site_.storage.state(), input));
    ASSIGN_OR_RETURN(
        PatchResult written,
        WritePatch({before, remains.scratch, spec.limits.max_output, spec.limits.max_files},
                   patch.file, cancelled));
    patch.size = written.size;
    patch.rejected = std::move(written.rejected);
    return {};
  };
  CO_RETURN_IF_ERROR(co_await Examine(std::move(session), WantedOf(spec), std::move(actor), work));
  co_return patch;
}

}  // namespace bulkhead
