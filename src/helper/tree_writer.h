// Creates an archive's entries beneath one folder, which nothing else may be changing.
#pragma once

#include <map>
#include <string>

#include "base/dir.h"
#include "helper/archive_reader.h"
#include "helper/budget.h"
#include "helper/entry.h"
#include "helper/tree_walker.h"

namespace bulkhead::helper {

class TreeWriter {
 public:
  // `top` and `budget` must outlive it. kImage is a root that is made of layers, in which an entry
  // may replace a whole folder.
  TreeWriter(const Dir& top, wire::TreeKind kind, Budget& budget);

  // Takes a file's content from `reader`. An earlier entry of the same name is replaced.
  Result<> Add(const Entry& entry, ArchiveReader& reader);
  // Where the last entry went, with no symlink on the way. Empty if it made nothing.
  const std::string& last_path() const { return last_path_; }
  // Removes `name` in `parent`, whose place is `path`, and all below it. It may be absent.
  Result<> Erase(const Dir& parent, const std::string& name, const std::string& path);
  // Gives the folders their modes and times, which would not have survived being filled.
  Result<> Finish();

 private:
  Result<Attributes> AttributesToKeep(const Entry& entry) const;
  Result<> LeaveOut(const std::vector<std::string>& parts);
  Result<> AddFolder(const Place& place, const Attributes& attributes);
  Result<> AddFile(const Place& place, const Attributes& attributes, uint64_t declared_size,
                   ArchiveReader& reader);
  Result<> AddSymlink(const Place& place, const Attributes& attributes, const std::string& target);
  Result<> AddHardLink(const Place& place, const std::string& target);
  Result<Place> FindOriginal(const std::string& target);
  Result<> CopyContent(ArchiveReader& reader, uint64_t declared_size, const Fd& file);
  // Runs a system call that creates `place`, clearing the way if something is there.
  Result<> Create(const Place& place, const std::function<int()>& create);
  Result<> Remove(const Place& place);
  Result<> Apply(const Attributes& attributes, const Fd& file) const;
  bool is_root() const { return kind_ == wire::TreeKind::kRoot; }

  const Dir& top_;
  bool layered_;
  wire::TreeKind kind_;
  Budget& budget_;
  TreeWalker walker_;
  std::string last_path_;
  Attributes top_attributes_{.mode = 0755, .modified = {.tv_nsec = UTIME_OMIT}};
  // By path, with each folder before the one that holds it.
  std::map<std::string, Attributes, std::greater<>> folders_;
};

}  // namespace bulkhead::helper
