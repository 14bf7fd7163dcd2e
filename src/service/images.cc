#include "service/images.h"

#include <algorithm>

#include "base/escape.h"
#include "gate/input/snapshot.h"
#include "image/host_image.h"
#include "image/image_name.h"
#include "store/layout.h"
#include "store/sync_tree.h"

namespace bulkhead {
namespace {

// A job may name any uid, so the accounts layers must not pile up.
constexpr size_t kMaxResolved = 256;

Result<Account> FillAccountsLayer(const OwnedFolder& image, std::string_view user,
                                  const OwnedFolder& layer) {
  ASSIGN_OR_RETURN(const Dir root, image.Open());
  ASSIGN_OR_RETURN(const Dir empty, layer.Open());
  ASSIGN_OR_RETURN(Account account, ResolveAccount(root, user));
  RETURN_IF_ERROR(WriteAccountsLayer(root, account, empty));
  return account;
}

}  // namespace

Result<> Images::Open() {
  ASSIGN_OR_RETURN(host_root_, Dir::Open("/"));
  ASSIGN_OR_RETURN(std::vector<ImageRecord> records, site_.store.reader().ListImages());
  if (const Result<std::string> digest = HostImageDigest(host_root_)) {
    records.push_back({std::string(kHostImageName), *digest});
  }
  ASSIGN_OR_RETURN(const Dir images, site_.storage.state().OpenDir(kImagesFolder));
  ASSIGN_OR_RETURN(const std::vector<std::string> names, images.List());
  for (const std::string& hex : names) {
    const std::string digest = DigestOf(hex);
    folders_[digest] =
        unnamed_.emplace_back(std::make_shared<OwnedFolder>(site_.storage, ImagePath(digest)));
  }
  for (const ImageRecord& record : records) {
    if (const Folder folder = FindFolder(record.digest)) Name(record.name, {record.digest, folder});
  }
  return {};
}

Images::Folder Images::FindFolder(const std::string& digest) {
  std::erase_if(folders_, [](const auto& entry) { return entry.second.expired(); });
  const auto found = folders_.find(digest);
  return found == folders_.end() ? nullptr : found->second.lock();
}

void Images::Name(const std::string& name, Named image) {
  image.folder->Keep();
  const Named former = std::exchange(named_[name], std::move(image));
  const auto is_former = [&](const auto& entry) { return entry.second.folder == former.folder; };
  if (!former.folder || std::ranges::any_of(named_, is_former)) return;
  former.folder->Doom();
  std::erase_if(resolved_, [&](const auto& entry) { return entry.second->image == former.folder; });
}

Task<Result<Images::Folder>> Images::Install(OwnedFolder staged, std::string digest) {
  if (Folder present = FindFolder(digest)) co_return present;
  CO_RETURN_IF_ERROR(co_await site_.workers.Run([&]() -> Result<> {
    ASSIGN_OR_RETURN(const Dir root, staged.Open());
    RETURN_IF_ERROR(SyncTree(root));
    RETURN_IF_ERROR(staged.MoveTo(ImagePath(digest)));
    return staged.SyncName();
  }));
  const auto folder = std::make_shared<OwnedFolder>(std::move(staged));
  folders_[digest] = folder;
  co_return folder;
}

Task<Result<ImageRecord>> Images::Import(std::string name, Upload upload) {
  CO_RETURN_IF_ERROR(ValidateImageName(name));
  CO_ASSIGN_OR_RETURN(const Archive archive,
                      co_await unpacker_.Receive(std::move(upload), wire::TreeKind::kRoot));
  CO_ASSIGN_OR_RETURN(OwnedFolder staged, site_.storage.MakeFolder());
  CO_ASSIGN_OR_RETURN(const Dir root, staged.Open());
  CO_RETURN_IF_ERROR(co_await unpacker_.Unpack(archive, wire::TreeKind::kRoot, staged.path()));
  CO_ASSIGN_OR_RETURN(const TreeDigest content, co_await site_.workers.Run([&] {
    return DigestTree(root, DigestCovers::kModesAndOwners, {}, std::atomic<bool>());
  }));
  if (content.entries == 0) co_return Fail(Code::kInvalid, "the image has no files");

  const ImageRecord record{name, DigestOf(content.sha256), content.bytes};
  const Semaphore::Permit permit = co_await changing_.Acquire();
  CO_ASSIGN_OR_RETURN(Folder folder, co_await Install(std::move(staged), record.digest));
  CO_RETURN_IF_ERROR(
      co_await site_.store.Write([&](Records& records) { return records.PutImage(record); }));
  Name(name, {record.digest, std::move(folder)});
  co_return record;
}

Result<std::vector<ImageRecord>> Images::List() const { return site_.store.reader().ListImages(); }

Task<Result<Images::Named>> Images::FindHost() {
  const std::string name(kHostImageName);
  CO_ASSIGN_OR_RETURN(const std::string digest, HostImageDigest(host_root_));
  const auto is_current = [&] { return named_.contains(name) && named_[name].digest == digest; };
  if (is_current()) co_return named_[name];
  const Semaphore::Permit permit = co_await changing_.Acquire();
  if (is_current()) co_return named_[name];

  CO_ASSIGN_OR_RETURN(OwnedFolder staged, site_.storage.MakeFolder());
  CO_ASSIGN_OR_RETURN(const Dir root, staged.Open());
  CO_RETURN_IF_ERROR(co_await site_.workers.Run([&] { return BuildHostImage(host_root_, root); }));
  CO_ASSIGN_OR_RETURN(Folder folder, co_await Install(std::move(staged), digest));
  Name(name, {digest, std::move(folder)});
  co_return named_[name];
}

Task<Result<std::shared_ptr<const Rootfs>>> Images::Resolve(std::string name, std::string user,
                                                            std::string pinned_digest) {
  const bool host = name == kHostImageName;
  Named image;
  if (host) {
    CO_ASSIGN_OR_RETURN(image, co_await FindHost());
  } else if (!pinned_digest.empty()) {
    image = {pinned_digest, FindFolder(pinned_digest)};
  } else if (const auto found = named_.find(name); found != named_.end()) {
    image = found->second;
  }
  if (!image.folder) {
    co_return Fail(Code::kNotFound, "there is no image {}; add it with `bulkhead image import`",
                   Quoted(name));
  }
  const auto found = resolved_.find({image.digest, user});
  if (found != resolved_.end()) co_return found->second;
  co_return co_await AddAccount(std::move(image), host, std::move(user));
}

Task<Result<std::shared_ptr<const Rootfs>>> Images::AddAccount(Named image, bool host,
                                                               std::string user) {
  CO_ASSIGN_OR_RETURN(OwnedFolder layer, site_.storage.MakeFolder());
  CO_ASSIGN_OR_RETURN(Account account, co_await site_.workers.Run([&] {
    return FillAccountsLayer(*image.folder, user, layer);
  }));
  CO_RETURN_IF_ERROR(layer.MoveTo(fmt::format("{}/{}", kAccountsFolder, RandomName())));
  const auto rootfs = std::make_shared<const Rootfs>(image.digest, host, std::move(account),
                                                     image.folder, std::move(layer));
  const auto has_it = [&](const auto& entry) { return entry.second.folder == image.folder; };
  if (resolved_.size() >= kMaxResolved) resolved_.clear();
  if (std::ranges::any_of(named_, has_it)) resolved_[{image.digest, user}] = rootfs;
  co_return rootfs;
}

}  // namespace bulkhead
