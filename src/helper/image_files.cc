#include "helper/image_files.h"

#include <archive_entry.h>

#include <algorithm>
#include <map>

#include "base/escape.h"
#include "helper/archive_library.h"
#include "helper/entry_name.h"
#include "oci/manifest.h"

namespace bulkhead::helper {
namespace {

constexpr size_t kMaxIndexedEntries = 10'000;
constexpr size_t kMaxIndexedNameBytes = 1024;
constexpr int kMaxLinks = 8;

Failure Missing(const std::string& path) {
  return Fail(Code::kInvalid, "the image's file {} is missing", Quoted(path));
}

// Each name with a slash before it, and no "." or "..".
std::string Normal(std::string_view path) {
  std::string normal;
  for (const std::string& part : SplitPath(path)) {
    if (part != "..") {
      normal += "/" + part;
    } else if (!normal.empty()) {
      normal.erase(normal.rfind('/'));
    }
  }
  return normal;
}

class IndexedTar final : public ImageFiles {
 public:
  explicit IndexedTar(const Fd& file) : file_(file) {}

  bool Index() {
    const ArchiveHandle parser = NewArchiveHandle();
    archive_read_support_format_tar(parser.get());
    if (!OpenArchive(parser, file_.get())) return false;
    for (size_t count = 0; count < kMaxIndexedEntries; ++count) {
      archive_entry* header = nullptr;
      const int status = archive_read_next_header(parser.get(), &header);
      if (status == ARCHIVE_EOF) {
        FindTop();
        return true;
      }
      if (status != ARCHIVE_OK || !Add(header, archive_filter_bytes(parser.get(), 0))) break;
    }
    return false;
  }

  Result<Extent> Open(const std::string& path) const override {
    auto found = members_.find(top_ + Normal(path));
    for (int links = 0; found != members_.end() && links < kMaxLinks; ++links) {
      const Member& member = found->second;
      if (member.link.empty()) {
        ASSIGN_OR_RETURN(Fd file, file_.Duplicate());
        return Extent{std::move(file), member.offset, member.size};
      }
      found = members_.find(member.link);
    }
    return Missing(path);
  }

 private:
  struct Member {
    uint64_t offset = 0;
    uint64_t size = 0;
    std::string link;
  };

  bool Add(archive_entry* header, int64_t offset) {
    const char* stored = archive_entry_pathname(header);
    const char* hard = archive_entry_hardlink(header);
    const char* soft = archive_entry_symlink(header);
    const auto is_long = [](const char* text) {
      return text && std::string_view(text).size() > kMaxIndexedNameBytes;
    };
    if (!stored || is_long(stored) || is_long(hard) || is_long(soft)) return false;
    // A sparse file's content is not one run of bytes.
    if (archive_entry_sparse_count(header) > 0) return false;
    const std::string name = Normal(stored);
    if (hard || soft) {
      members_[name] = {.link = Normal(hard ? hard : name + "/../" + soft)};
    } else if (archive_entry_filetype(header) == AE_IFREG) {
      members_[name] = {static_cast<uint64_t>(offset),
                        static_cast<uint64_t>(std::max<int64_t>(archive_entry_size(header), 0))};
    }
    return true;
  }

  void FindTop() {
    if (members_.empty()) return;
    const std::string& first = members_.begin()->first;
    const std::string folder = first.substr(0, first.find('/', 1));
    const auto is_inside = [&](const auto& entry) { return entry.first.starts_with(folder + "/"); };
    if (std::ranges::all_of(members_, is_inside)) top_ = folder;
  }

  const Fd& file_;
  std::map<std::string, Member> members_;
  std::string top_;
};

class Tree final : public ImageFiles {
 public:
  explicit Tree(Dir top) : top_(std::move(top)) {}

  Result<Extent> Open(const std::string& path) const override {
    Result<Fd> file = top_.OpenInRoot(path, O_RDONLY);
    if (!file) return Missing(path);
    ASSIGN_OR_RETURN(const struct stat info, Stat(*file));
    if (!S_ISREG(info.st_mode)) return Missing(path);
    return Extent{std::move(*file), 0, static_cast<uint64_t>(info.st_size)};
  }

 private:
  Dir top_;
};

}  // namespace

Result<std::string> ImageFiles::Read(const std::string& path) const {
  ASSIGN_OR_RETURN(const Extent extent, Open(path));
  if (extent.size > oci::kMaxDocumentBytes) {
    return Fail(Code::kTooLarge, "the image's file {} is over the limit of {}", Quoted(path),
                FormatSize(oci::kMaxDocumentBytes));
  }
  std::string text(extent.size, '\0');
  ASSIGN_OR_RETURN(const size_t got, ReadAt(extent.file, text, extent.offset));
  if (got < text.size()) return Truncated();
  return text;
}

std::unique_ptr<ImageFiles> IndexPlainTar(const Fd& archive_file) {
  auto files = std::make_unique<IndexedTar>(archive_file);
  return files->Index() ? std::move(files) : nullptr;
}

Result<std::unique_ptr<ImageFiles>> FilesOfTree(const Dir& tree) {
  const Result<std::vector<std::string>> names = tree.List(1);
  if (names && !names->empty()) {
    if (Result<Dir> only = tree.OpenDir(names->front())) {
      return std::make_unique<Tree>(std::move(*only));
    }
  }
  ASSIGN_OR_RETURN(Dir top, tree.OpenDir("."));
  return std::make_unique<Tree>(std::move(top));
}

}  // namespace bulkhead::helper
