#include "image/image_paths.h"

#include <algorithm>
#include <array>

#include "base/escape.h"
#include "base/one_id.h"
#include "image/fields.h"

namespace bulkhead {
namespace {

constexpr std::array<std::string_view, 7> kJailFolders = {"proc",  "dev",    "sys",    "tmp",
                                                          "input", "output", "scratch"};
constexpr std::array<std::string_view, 12> kSystemFolders = {
    ".",   "bin", "sbin",    "lib",      "lib64",   "etc",
    "var", "usr", "usr/bin", "usr/sbin", "usr/lib", "home"};

constexpr size_t kMaxHomeBytes = 1024;
// Names looked up for one path, those in links included.
constexpr int kMaxSteps = 64;

bool BelongsToJail(std::string_view real_path) {
  const std::string_view top = real_path.substr(0, real_path.find('/'));
  return std::ranges::find(kJailFolders, top) != kJailFolders.end();
}

// Moves `real`, which is empty or ends in a slash, along `path`.
bool Follow(const Dir& image, std::string_view path, std::string& real, int& steps) {
  if (path.starts_with('/')) real.clear();
  for (const std::string_view name : SplitFields(path, '/')) {
    if (name.empty() || name == ".") continue;
    if (++steps > kMaxSteps) return false;
    if (name == "..") {
      if (!real.empty()) real.erase(real.rfind('/', real.size() - 2) + 1);
      continue;
    }
    const std::string next = real + std::string(name);
    const Result<struct stat> info = image.StatEntry(next);
    if (info ? S_ISDIR(info->st_mode) : info.error().system_error == ENOENT) {
      real = next + "/";
    } else if (const Result<std::string> target = image.ReadLink(next);
               !target || !Follow(image, *target, real, steps)) {
      return false;
    }
  }
  return true;
}

}  // namespace

std::optional<std::string> RealFolderPath(const Dir& image, std::string_view path) {
  std::string real;
  int steps = 0;
  if (!Follow(image, path, real, steps) || BelongsToJail(real)) return {};
  return real.empty() ? "." : real.substr(0, real.size() - 1);
}

bool SuitsHome(std::string_view real_path) {
  return !BelongsToJail(real_path) &&
         std::ranges::find(kSystemFolders, real_path) == kSystemFolders.end();
}

std::optional<std::string> OwnedHomePath(const Dir& image, std::string_view home, uint32_t uid) {
  if (!home.starts_with('/') || home.size() > kMaxHomeBytes || EscapeLine(home) != home) return {};
  std::optional<std::string> real = RealFolderPath(image, home);
  if (!real || !SuitsHome(*real)) return {};
  const Result<struct stat> info = image.StatEntry(*real);
  // With one id, whoever the job runs as owns everything.
  if (!info || (info->st_uid != uid && !HasOneId())) return {};
  return real;
}

}  // namespace bulkhead
