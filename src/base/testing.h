// For unit tests only.
#pragma once

#include <gtest/gtest.h>

#include <string>

#include "base/dir.h"
#include "base/ids.h"
#include "base/log.h"

namespace bulkhead {

// The value of a result that the test depends on. Ends the test program if there is none.
template <typename T>
T Must(Result<T> result) {
  if (!result) LogError("{}", result.error().message);
  CHECK(result.has_value());
  if constexpr (!std::is_void_v<T>) return std::move(*result);
}

// The message of a result that should have failed, or "(no error)".
template <typename T>
std::string ErrorOf(const Result<T>& result) {
  return result ? "(no error)" : result.error().message;
}

// A fresh folder that is removed with the object.
class TempDir {
 public:
  TempDir() : name_("bulkhead-test-" + RandomName()), dir_(Must(Dir::Create(path()))) {}
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir() { LogIfError(Must(Dir::Open(::testing::TempDir())).RemoveTree(name_)); }

  const Dir& dir() const { return dir_; }
  std::string path() const { return ::testing::TempDir() + name_; }

  // These create missing parents.
  void Write(const std::string& file, std::string_view content, mode_t mode = 0644) const {
    MakeParent(file);
    Must(dir_.WriteFile(file, content, mode));
  }
  void Symlink(const std::string& link, const std::string& target) const {
    MakeParent(link);
    Must(Checked(symlinkat(target.c_str(), dir_.get(), link.c_str()), "cannot link"));
  }

  std::string Read(const std::string& file) const { return Must(dir_.ReadFile(file, SIZE_MAX)); }
  bool Has(const std::string& entry) const { return dir_.StatEntry(entry).has_value(); }

 private:
  void MakeParent(const std::string& entry) const {
    const size_t slash = entry.rfind('/');
    if (slash != std::string::npos) Must(dir_.MakeDirs(entry.substr(0, slash), 0755));
  }

  std::string name_;
  Dir dir_;
};

}  // namespace bulkhead
