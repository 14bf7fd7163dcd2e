// The operator's images, the `host` image, and the accounts layer that lies over each.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "image/account.h"
#include "service/unpacker.h"

namespace bulkhead {

// An image as one user sees it. Its folders last as long as it does.
struct Rootfs {
  std::string digest;
  bool with_host_usr = false;
  Account account;
  std::shared_ptr<OwnedFolder> image;
  OwnedFolder accounts;
};

class Images {
 public:
  Images(Site site, Unpacker& unpacker) : site_(site), unpacker_(unpacker) {}

  // Images that have lost their name stay until DropUnnamed, for stored jobs to claim.
  Result<> Open();
  void DropUnnamed() { unnamed_.clear(); }

  // Takes over the name from any earlier image, which goes with its last job.
  Task<Result<ImageRecord>> Import(std::string name, Upload upload);
  Result<std::vector<ImageRecord>> List() const;

  // With a `pinned_digest`, gives that image whatever now has the name. `host` cannot be pinned.
  Task<Result<std::shared_ptr<const Rootfs>>> Resolve(std::string name, std::string user,
                                                      std::string pinned_digest = {});

 private:
  using Folder = std::shared_ptr<OwnedFolder>;
  struct Named {
    std::string digest;
    Folder folder;
  };

  Folder FindFolder(const std::string& digest);
  // Moves a finished tree from staging to its place, durably. Needs `changing_`.
  Task<Result<Folder>> Install(OwnedFolder staged, std::string digest);
  void Name(const std::string& name, Named image);
  Task<Result<Named>> FindHost();
  Task<Result<std::shared_ptr<const Rootfs>>> AddAccount(Named image, bool host, std::string user);

  Site site_;
  Unpacker& unpacker_;
  Dir host_root_;
  Semaphore changing_{1};
  std::map<std::string, Named> named_;
  std::map<std::string, std::weak_ptr<OwnedFolder>> folders_;  // By digest.
  std::vector<Folder> unnamed_;
  // By digest and user.
  std::map<std::pair<std::string, std::string>, std::shared_ptr<const Rootfs>> resolved_;
};

}  // namespace bulkhead
