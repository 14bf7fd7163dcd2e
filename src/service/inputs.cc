#include "service/inputs.h"

#include "base/escape.h"
#include "base/log.h"
#include "base/rollback.h"
#include "gate/input/snapshot.h"
#include "service/input_variants.h"
#include "store/layout.h"
#include "store/sync_tree.h"

namespace bulkhead {
namespace {

Failure NoSuchInput(std::string_view digest) {
  return Fail(Code::kNotFound, "there is no input {}", Quoted(digest));
}

// Keeps its size in a total for as long as it lives.
class ReceivedArchive {
 public:
  explicit ReceivedArchive(uint64_t& total) : total_(total) {}
  ReceivedArchive(const ReceivedArchive&) = delete;
  ReceivedArchive& operator=(const ReceivedArchive&) = delete;
  ~ReceivedArchive() { total_ -= bytes_; }

  void Count(uint64_t bytes) {
    bytes_ += bytes;
    total_ += bytes;
  }

  Archive archive;

 private:
  uint64_t& total_;
  uint64_t bytes_ = 0;
};

Task<Result<std::string_view>> Counted(Task<Result<std::string_view>> read,
                                       std::function<Result<>(uint64_t)> admit) {
  CO_ASSIGN_OR_RETURN(const std::string_view piece, co_await std::move(read));
  CO_RETURN_IF_ERROR(admit(piece.size()));
  co_return piece;
}

Result<> Seal(OwnedFolder& folder, const std::string& path) {
  ASSIGN_OR_RETURN(const Dir top, folder.Open());
  RETURN_IF_ERROR(SyncTree(top));
  const Result<> moved = folder.MoveTo(path);
  // The same archive has arrived twice at once.
  if (!moved && moved.error().system_error == EEXIST) return {};
  RETURN_IF_ERROR(moved);
  folder.Keep();
  return folder.SyncName();
}

}  // namespace

Result<> Inputs::Open() {
  return site_.storage.DiscardStrays("inputs", [&](const TenantId& tenant, const std::string& hex) {
    const auto record = site_.store.reader().GetInput(tenant, DigestOf(hex));
    return !record || record->has_value();
  });
}

std::shared_ptr<const Input> Inputs::Hold(Input input) {
  const auto place = held_.insert(input.path);
  return {new Input(std::move(input)), [this, place](const Input* held) {
            held_.erase(place);
            delete held;
          }};
}

Result<std::optional<InputRecord>> Inputs::Find(const TenantId& tenant,
                                                const std::string& digest) const {
  if (!IsDigest(digest) || erasing_.contains(InputPath(tenant, digest))) return std::nullopt;
  return site_.store.reader().GetInput(tenant, digest);
}

bool Inputs::IsHeld(const InputRecord& input) const {
  return held_.contains(InputPath(input.tenant, input.archive_digest));
}

// Retention counts from the last use, which need not be known to the millisecond.
void Inputs::Touch(const InputRecord& input) {
  const std::chrono::milliseconds retention = site_.config.retention.value_or(std::chrono::days(7));
  const int64_t now = UnixMilliseconds();
  if (now - input.last_used < retention.count() / 1000) return;
  site_.store.Submit(
      [input, now](Records& records) {
        return records.TouchInput(input.tenant, input.archive_digest, now);
      },
      LogIfError);
}

Result<> Inputs::CheckUploads(const TenantId& tenant, uint64_t more) {
  ASSIGN_OR_RETURN(const Policy policy, site_.tenants.PolicyOf(tenant));
  const uint64_t most = policy->max_stored.value_or(UINT64_MAX);
  if (more <= most && uploads_[tenant].bytes <= most - more) return {};
  return Fail(Code::kNoSpace, "the tenant's uploads come to more than its max_stored of {}",
              FormatSize(most));
}

Task<Result<std::shared_ptr<const Archive>>> Inputs::Receive(TenantId tenant, Upload upload) {
  CO_RETURN_IF_ERROR(CheckUploads(tenant, upload.declared_size.value_or(0)));
  const auto received = std::make_shared<ReceivedArchive>(uploads_[tenant].bytes);
  const auto admit = [&](uint64_t bytes) -> Result<> {
    RETURN_IF_ERROR(CheckUploads(tenant, bytes));
    received->Count(bytes);
    return {};
  };
  upload.read = [&admit, read = std::move(upload.read)] { return Counted(read(), admit); };
  CO_ASSIGN_OR_RETURN(received->archive,
                      co_await unpacker_.Receive(std::move(upload), wire::TreeKind::kProject));
  co_return std::shared_ptr<const Archive>(received, &received->archive);
}

Task<Result<std::string>> Inputs::Add(TenantId tenant, Upload upload) {
  CO_ASSIGN_OR_RETURN(const std::shared_ptr<const Archive> received,
                      co_await Receive(tenant, std::move(upload)));
  const Archive& archive = *received;
  const std::string path = InputPath(tenant, archive.digest);
  co_await erased_.Until([&] { return !erasing_.contains(path); });
  const std::shared_ptr<const Input> hold = Hold({.path = path});
  CO_ASSIGN_OR_RETURN(const std::optional<InputRecord> known, Find(tenant, archive.digest));
  if (known) {
    Touch(*known);
    co_return archive.digest;
  }

  const Result<> stored = co_await Snapshot(tenant, archive);
  if (stored) co_return archive.digest;
  if (held_.count(path) == 1 && Find(tenant, archive.digest) == std::nullopt) {
    site_.storage.Discard(path);
  }
  co_return Failure(stored.error());
}

Task<Result<>> Inputs::Snapshot(const TenantId& tenant, const Archive& archive) {
  const Semaphore::Permit permit = co_await uploads_[tenant].helpers.Acquire();
  CO_RETURN_IF_ERROR(site_.tenants.CheckStorage(tenant));
  CO_ASSIGN_OR_RETURN(OwnedFolder folder, site_.storage.MakeFolder());
  CO_ASSIGN_OR_RETURN(const Dir scratch, MakeScratch(folder));
  CO_RETURN_IF_ERROR(
      co_await unpacker_.Unpack(archive, wire::TreeKind::kProject, folder.path() + "/scratch"));
  CO_ASSIGN_OR_RETURN(const TreeDigest content, co_await site_.workers.Run([&] {
    return DigestTree(scratch, DigestCovers::kExecutableBits, {}, std::atomic<bool>());
  }));
  const InputRecord record{tenant, archive.digest, DigestOf(content.sha256),
                           content.bytes + (content.entries + 1) * kStoredBytesPerEntry,
                           UnixMilliseconds()};
  CO_ASSIGN_OR_RETURN(const Tenants::Claim claim, site_.tenants.ClaimStorage(tenant, record.size));
  CO_RETURN_IF_ERROR(
      co_await site_.workers.Run([&] { return Seal(folder, InputPath(tenant, archive.digest)); }));
  co_return co_await site_.store.Write([&](Records& records) { return records.PutInput(record); });
}

Result<std::shared_ptr<const Input>> Inputs::Use(const TenantId& tenant,
                                                 const std::string& digest) {
  ASSIGN_OR_RETURN(const std::optional<InputRecord> record, Find(tenant, digest));
  if (!record) return NoSuchInput(digest);
  Touch(*record);
  return Hold({InputPath(tenant, digest), record->content_digest});
}

Task<Result<>> Inputs::Erase(TenantId tenant, std::string digest) {
  CO_ASSIGN_OR_RETURN(const std::optional<InputRecord> record, Find(tenant, digest));
  if (!record) co_return NoSuchInput(digest);
  const std::string path = InputPath(tenant, digest);
  if (held_.contains(path)) {
    co_return Fail(Code::kConflict, "an unfinished job or an upload uses the input {}", digest);
  }
  erasing_.insert(path);
  const Rollback done([&] {
    erasing_.erase(path);
    erased_.Notify();
  });
  CO_RETURN_IF_ERROR(co_await layers_.EraseBuiltFrom(tenant, digest));
  // The record goes first: files without one are discarded at the next start.
  CO_RETURN_IF_ERROR(co_await site_.store.Write(
      [&](Records& records) { return records.DeleteInput(tenant, digest); }));
  co_return co_await site_.storage.Erase(path);
}

}  // namespace bulkhead
