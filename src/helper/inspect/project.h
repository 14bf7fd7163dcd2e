// The tree that a source would unpack to, and what is unsafe about it.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "helper/inspect/file_kind.h"
#include "helper/inspect/source.h"

namespace bulkhead::inspect {

struct Node {
  Kind kind = Kind::kFolder;
  bool executable = false;
  uint64_t size = 0;     // Of a folder, all that is in it.
  uint64_t ordinal = 0;  // Of the entry that holds a file's content.
  std::string target;    // Of a symlink.
};

struct Hazard {
  std::string name;         // As it is stored.
  std::string_view reason;  // A word for programs.
  std::string detail;
  bool refused = false;  // `bulkhead run` would not take the archive.
};

class Project {
 public:
  static constexpr size_t kMaxHazards = 1000;

  // Walks the whole source once.
  static Result<Project> Index(Source source, const wire::UnpackLimits& limits);

  // By path. An entry that has no place in the tree is only among the hazards.
  const std::map<std::string, Node>& nodes() const { return nodes_; }
  // The first kMaxHazards.
  const std::vector<Hazard>& hazards() const { return hazards_; }
  uint64_t hazard_count() const { return hazard_count_; }
  bool refused() const { return refused_; }
  // "NAME/" if everything lies in one top folder, or "".
  const std::string& root() const { return root_; }

  // Follows symlinks, but never out of the project. Null if nothing is there.
  const Node* Find(std::string_view path) const;
  // For a path that the user gave, from the top or from the root.
  Result<const Node*> FindText(std::string_view path) const;

  // Whether a glob, from the top or from the root, selects an entry. "" selects all.
  bool Selects(const std::string& glob, const std::string& path) const;

  // Calls `read` for each of the ordinals, in their order, until it gives false.
  Result<> Read(const std::set<uint64_t>& ordinals,
                const std::function<Result<bool>(uint64_t, const Content&)>& read) const;

 private:
  struct Destination {
    std::string path;
    bool outside = false;
    bool loops = false;
  };

  explicit Project(Source source) : source_(std::move(source)) {}

  Result<> Add(const Entry& entry, const Content& content, uint64_t ordinal,
               const wire::UnpackLimits& limits);
  Result<std::optional<Node>> MakeNode(const Entry& entry, const Content& content);
  bool MakeParents(const Entry& entry, const std::string& path);
  void Finish();
  Destination Resolve(std::string_view path) const;
  void Warn(std::string_view name, std::string_view reason, std::string_view detail);
  void Refuse(std::string_view name, std::string_view reason, std::string_view detail);

  Source source_;
  std::map<std::string, Node> nodes_;
  std::vector<Hazard> hazards_;
  uint64_t hazard_count_ = 0;
  bool refused_ = false;
  std::string root_;
};

std::string_view BaseName(std::string_view path);
// With its slash, or "".
std::string FolderOf(std::string_view path);

}  // namespace bulkhead::inspect
