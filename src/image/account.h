// Who a job runs as, and the small layer that makes that user at home in any image.
// Images are hostile: their files are read within bounds and without leaving their root.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/dir.h"

namespace bulkhead {

// The uid and gid of `user`, who runs a job that names nobody.
constexpr uint32_t kDefaultUserId = 1000;
// The name that the accounts layer gives to the machine.
constexpr std::string_view kSandboxHostname = "sandbox";

// Every id is at most 65535.
struct Account {
  uint32_t uid = 0;
  uint32_t gid = 0;
  std::vector<uint32_t> groups;  // Supplementary: ascending, and without `gid`.
  std::string name;
  std::string home;  // Absolute. The user owns it once the accounts layer lies over the image.

  bool operator==(const Account&) const = default;
};

// `user` is empty (which means `user`), NAME or UID, optionally followed by :GROUP or :GID.
// Numbers, `user` and `root` need no entry in the image; any other unknown name is kInvalid.
// As with Docker, naming a group leaves out the supplementary ones.
Result<Account> ResolveAccount(const Dir& image, std::string_view user);

// Writes the layer for an account that ResolveAccount gave for the same image: passwd and group
// entries, the home, hosts, hostname, and a profile script that keeps ~/.local/bin on PATH.
// `empty_layer` takes the mode and owner of the image's root. Needs CAP_CHOWN.
// A failure may leave part of the tree behind.
Result<> WriteAccountsLayer(const Dir& image, const Account& account, const Dir& empty_layer);
// Adds a copy of `program` as `sudo`, in a folder that is early on PATH. Where the host's /usr
// covers the image's, that is in the user's home.
Result<> AddSudo(const Dir& image, const Account& account, bool with_host_usr, const Fd& program,
                 const Dir& layer);

}  // namespace bulkhead
