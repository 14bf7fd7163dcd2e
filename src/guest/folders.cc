#include "guest/folders.h"

#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

namespace bulkhead::guest {

Result<std::vector<std::string>> NamesIn(const std::string& folder) {
  DIR* const stream = opendir(folder.c_str());
  if (stream == nullptr) return FailErrno("cannot list {}", folder);
  std::vector<std::string> names;
  while (const dirent* entry = readdir(stream)) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  closedir(stream);
  std::ranges::sort(names);
  return names;
}

std::string Join(const std::string& folder, const std::string& name) {
  return folder.ends_with('/') ? folder + name : folder + "/" + name;
}

Result<> MakeParents(const std::string& path) {
  for (size_t end = path.find('/', 1); end != std::string::npos; end = path.find('/', end + 1)) {
    if (mkdir(path.substr(0, end).c_str(), 0777) != 0 && errno != EEXIST)
      return FailErrno("cannot create the folder {}", path.substr(0, end));
  }
  return {};
}

Result<> RemoveTree(const std::string& path) {
  struct stat info{};
  if (lstat(path.c_str(), &info) != 0)
    return errno == ENOENT ? Result<>() : FailErrno("cannot remove {}", path);
  if (!S_ISDIR(info.st_mode)) return Checked(unlink(path.c_str()), "cannot remove a file");
  // Module caches, for one, leave their folders read-only.
  if ((info.st_mode & S_IRWXU) != S_IRWXU) chmod(path.c_str(), info.st_mode | S_IRWXU);
  ASSIGN_OR_RETURN(const std::vector<std::string> names, NamesIn(path));
  for (const std::string& name : names) RETURN_IF_ERROR(RemoveTree(Join(path, name)));
  return Checked(rmdir(path.c_str()), "cannot remove a folder");
}

}  // namespace bulkhead::guest
