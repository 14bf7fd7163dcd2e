// Each tenant's snapshots of uploaded projects, named by the archive's digest.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "service/layers.h"
#include "service/tenants.h"
#include "service/unpacker.h"

namespace bulkhead {

struct Input {
  std::string path;            // Of the folder that holds "scratch".
  std::string content_digest;  // Equal for archives that differ only in packing or times.
};

class Inputs {
 public:
  Inputs(Site site, Unpacker& unpacker, Layers& layers)
      : site_(site), unpacker_(unpacker), layers_(layers) {}

  Result<> Open();

  // Gives the digest, once the snapshot is durable.
  Task<Result<std::string>> Add(TenantId tenant, Upload upload);
  // The first half of Add. The archive counts among the tenant's uploads while the pointer lives.
  Task<Result<std::shared_ptr<const Archive>>> Receive(TenantId tenant, Upload upload);
  // The snapshot cannot be erased while the pointer lives.
  Result<std::shared_ptr<const Input>> Use(const TenantId& tenant, const std::string& digest);
  // With the dependency layers that were built from it.
  Task<Result<>> Erase(TenantId tenant, std::string digest);
  bool IsHeld(const InputRecord& input) const;

 private:
  // So that one tenant takes neither all the helpers nor, with archives, the disk.
  struct Uploads {
    Semaphore helpers{2};
    uint64_t bytes = 0;
  };

  Result<> CheckUploads(const TenantId& tenant, uint64_t more);
  void Touch(const InputRecord& input);
  std::shared_ptr<const Input> Hold(Input input);
  Result<std::optional<InputRecord>> Find(const TenantId& tenant, const std::string& digest) const;
  Task<Result<>> Snapshot(const TenantId& tenant, const Archive& archive);

  Site site_;
  Unpacker& unpacker_;
  Layers& layers_;
  std::map<TenantId, Uploads> uploads_;
  // By path.
  std::multiset<std::string> held_;
  std::set<std::string> erasing_;
  Signal erased_;
};

}  // namespace bulkhead
