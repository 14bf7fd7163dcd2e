#include "service/inputs.h"

#include "base/escape.h"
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

Result<TreeDigest> Seal(OwnedFolder& folder, const Dir& scratch, const std::string& path) {
  const std::atomic<bool> never;
  ASSIGN_OR_RETURN(TreeDigest content,
                   DigestTree(scratch, DigestCovers::kExecutableBits, {}, never));
  ASSIGN_OR_RETURN(const Dir top, folder.Open());
  RETURN_IF_ERROR(SyncTree(top));
  const Result<> moved = folder.MoveTo(path);
  // The same archive has arrived twice at once.
  if (!moved && moved.error().system_error == EEXIST) return content;
  RETURN_IF_ERROR(moved);
  folder.Keep();
  RETURN_IF_ERROR(folder.SyncName());
  return content;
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

Task<Result<std::string>> Inputs::Add(TenantId tenant, Upload upload) {
  CO_ASSIGN_OR_RETURN(const Archive archive,
                      co_await unpacker_.Receive(std::move(upload), wire::TreeKind::kProject));
  const std::string path = InputPath(tenant, archive.digest);
  co_await erased_.Until([&] { return !erasing_.contains(path); });
  const std::shared_ptr<const Input> hold = Hold({.path = path});
  CO_ASSIGN_OR_RETURN(const std::optional<InputRecord> known, Find(tenant, archive.digest));
  if (known) co_return archive.digest;

  CO_ASSIGN_OR_RETURN(const InputRecord record, co_await Snapshot(tenant, archive));
  const Result<> stored =
      co_await site_.store.Write([&](Records& records) { return records.PutInput(record); });
  if (stored) co_return archive.digest;
  if (held_.count(path) == 1 && Find(tenant, archive.digest) == std::nullopt) {
    site_.storage.Discard(path);
  }
  co_return Failure(stored.error());
}

Task<Result<InputRecord>> Inputs::Snapshot(const TenantId& tenant, const Archive& archive) {
  CO_ASSIGN_OR_RETURN(OwnedFolder folder, site_.storage.MakeFolder());
  CO_ASSIGN_OR_RETURN(const Dir scratch, MakeScratch(folder));
  CO_RETURN_IF_ERROR(
      co_await unpacker_.Unpack(archive, wire::TreeKind::kProject, folder.path() + "/scratch"));
  CO_ASSIGN_OR_RETURN(const TreeDigest content, co_await site_.workers.Run([&] {
    return Seal(folder, scratch, InputPath(tenant, archive.digest));
  }));
  co_return InputRecord{tenant, archive.digest, DigestOf(content.sha256), content.bytes};
}

Result<std::shared_ptr<const Input>> Inputs::Use(const TenantId& tenant,
                                                 const std::string& digest) {
  ASSIGN_OR_RETURN(const std::optional<InputRecord> record, Find(tenant, digest));
  if (!record) return NoSuchInput(digest);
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
