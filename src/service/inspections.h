// Questions about a project that runs nowhere. The daemon itself parses none of the project.
#pragma once

#include <chrono>
#include <map>
#include <string>

#include "service/inputs.h"
#include "wire/inspector_protocol.h"

namespace bulkhead {

struct Inspection {
  TenantId tenant;
  // One of the tenant's inputs. Without it the upload is the project, and is not kept.
  std::optional<std::string> input;
  Upload upload;
  wire::Question question;
  std::chrono::milliseconds timeout{};
};

class Inspections {
 public:
  Inspections(Site site, JailClient& jail, Unpacker& unpacker, Inputs& inputs)
      : site_(site), jail_(jail), unpacker_(unpacker), inputs_(inputs) {}

  // Gives the text of a JSON object.
  Task<Result<std::string>> Answer(Inspection inspection);

 private:
  // Each inspector may take a CPU and a gigabyte that no job has reserved.
  static constexpr size_t kMaxInspectors = 4;
  // So that one tenant's slow questions leave inspectors for the others.
  static constexpr size_t kMaxInspectorsOfTenant = 2;
  // Those that upload or wait count too.
  static constexpr size_t kMaxUnfinishedOfTenant = 16;

  struct Share {
    Semaphore inspectors{kMaxInspectorsOfTenant};
    size_t unfinished = 0;
  };

  Site site_;
  JailClient& jail_;
  Unpacker& unpacker_;
  Inputs& inputs_;
  Semaphore inspectors_{kMaxInspectors};
  std::map<std::string, Share> shares_;  // By tenant.
};

}  // namespace bulkhead
