// The second half of account.h: writing the layer.
#include <unistd.h>

#include <algorithm>

#include "base/one_id.h"
#include "image/account.h"
#include "image/account_table.h"
#include "image/fields.h"
#include "image/image_paths.h"
#include "image/made_up_files.h"

namespace bulkhead {
namespace {

constexpr std::string_view kProfileScript =
    R"(# /etc/profile resets PATH, which would lose the scripts that pip installed.
case ":$PATH:" in
  *":$HOME/.local/bin:"*) ;;
  *) PATH="$HOME/.local/bin:$PATH" ;;
esac
)";

Result<> SetOwnerAndMode(const Fd& file, uid_t uid, gid_t gid, mode_t mode) {
  RETURN_IF_ERROR(SetOwner(file, uid, gid));
  return Checked(fchmod(file.get(), mode & ALLPERMS), "cannot set a mode in a layer");
}

Result<> WriteRootFile(const Dir& folder, const std::string& name, std::string_view content) {
  ASSIGN_OR_RETURN(const Fd file, CreatePublicFile(folder, name, content));
  return SetOwner(file, 0, 0);
}

// The image's folder at a real path, or what a new one looks like.
struct stat FolderInImage(const Dir& image, const std::string& real_path) {
  const Result<struct stat> info = image.StatEntry(real_path);
  if (info && S_ISDIR(info->st_mode)) return *info;
  return {.st_mode = 0755};
}

// An overlay shows the owner and mode of a folder's topmost copy, so each folder on the way
// repeats the image's. Everyone may pass through it, or the home could be out of reach.
Result<Dir> MirrorFolders(const Dir& image, std::string_view real_path, const Dir& layer) {
  Dir folder;
  std::string path;
  const std::string from_root = fmt::format("./{}", real_path);
  for (const std::string_view name : SplitFields(from_root, '/')) {
    path.append(path.empty() ? "" : "/").append(name);
    ASSIGN_OR_RETURN(folder, layer.MakeDirs(path));
    const struct stat info = FolderInImage(image, path);
    RETURN_IF_ERROR(SetOwnerAndMode(folder.fd(), info.st_uid, info.st_gid, info.st_mode | 0111));
  }
  return folder;
}

// A link that leads nowhere useful is hidden by a folder of its name.
std::string FolderFor(const Dir& image, const std::string& path) {
  return RealFolderPath(image, path).value_or(path);
}

std::string HomeFolder(const Dir& image, const Account& account) {
  if (auto owned = OwnedHomePath(image, account.home, account.uid)) return *owned;
  // The last name is not followed: a link there must not make its target the user's property.
  std::string literal = account.home.substr(1);
  const size_t slash = literal.rfind('/');
  if (slash == std::string::npos) return literal;
  const std::string parent = FolderFor(image, literal.substr(0, slash));
  const std::string real = parent + literal.substr(slash);
  return parent != "." && SuitsHome(real) ? real : literal;
}

Result<> WriteHome(const Dir& image, const Account& account, const Dir& layer) {
  const std::string path = HomeFolder(image, account);
  ASSIGN_OR_RETURN(const Dir home, MirrorFolders(image, path, layer));
  return SetOwnerAndMode(home.fd(), account.uid, account.gid,
                         FolderInImage(image, path).st_mode | S_IRWXU);
}

Result<std::string> PasswdFile(const Dir& image, const Account& account) {
  ASSIGN_OR_RETURN(const AccountTable users, AccountTable::ReadUsers(image));
  const auto row = std::ranges::find_if(users.rows(), [&](const AccountTable::Row& user) {
    return user.name == account.name && user.id == account.uid;
  });
  if (row != users.rows().end()) return users.TextWithHome(*row, account.home);
  return fmt::format("{}{}:x:{}:{}::{}:/bin/sh\n", users.Text(), account.name, account.uid,
                     account.gid, account.home);
}

Result<std::string> GroupFile(const Dir& image, const Account& account) {
  ASSIGN_OR_RETURN(const AccountTable groups, AccountTable::ReadGroups(image));
  if (groups.Find(account.gid)) return groups.Text();
  const std::string name =
      account.gid == account.uid ? account.name : fmt::format("group{}", account.gid);
  return fmt::format("{}{}:x:{}:\n", groups.Text(), groups.UnusedName(name), account.gid);
}

}  // namespace

Result<> WriteAccountsLayer(const Dir& image, const Account& account, const Dir& empty_layer) {
  ASSIGN_OR_RETURN(const std::string passwd, PasswdFile(image, account));
  ASSIGN_OR_RETURN(const std::string group, GroupFile(image, account));

  const std::string etc_path = FolderFor(image, "etc");
  ASSIGN_OR_RETURN(const Dir etc, MirrorFolders(image, etc_path, empty_layer));
  RETURN_IF_ERROR(WriteRootFile(etc, "passwd", passwd));
  RETURN_IF_ERROR(WriteRootFile(etc, "group", group));
  RETURN_IF_ERROR(WriteRootFile(etc, "hosts", HostsFile()));
  // The agent's resolver, at wire::kAgentAddress.
  RETURN_IF_ERROR(WriteRootFile(etc, "resolv.conf", "nameserver 127.0.0.53\n"));
  RETURN_IF_ERROR(WriteRootFile(etc, "hostname", fmt::format("{}\n", kSandboxHostname)));

  ASSIGN_OR_RETURN(const Dir profile,
                   MirrorFolders(image, FolderFor(image, etc_path + "/profile.d"), empty_layer));
  RETURN_IF_ERROR(WriteRootFile(profile, "bulkhead.sh", kProfileScript));
  return WriteHome(image, account, empty_layer);
}

Result<> AddSudo(const Dir& image, const Account& account, bool with_host_usr, const Fd& program,
                 const Dir& layer) {
  Dir folder;
  if (with_host_usr) {
    for (const char* below : {"/.local", "/.local/bin"}) {
      ASSIGN_OR_RETURN(folder, layer.MakeDirs(HomeFolder(image, account) + below));
      RETURN_IF_ERROR(SetOwnerAndMode(folder.fd(), account.uid, account.gid, 0755));
    }
  } else {
    const std::optional<std::string> path = RealFolderPath(image, "usr/local/bin");
    if (!path) return {};
    ASSIGN_OR_RETURN(folder, MirrorFolders(image, *path, layer));
  }
  ASSIGN_OR_RETURN(const Fd copy, folder.OpenBeneath("sudo", O_WRONLY | O_CREAT | O_EXCL));
  RETURN_IF_ERROR(CopySparse(program, copy));
  return SetOwnerAndMode(copy, 0, 0, 0755);
}

}  // namespace bulkhead
