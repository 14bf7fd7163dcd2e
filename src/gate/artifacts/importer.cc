#include "gate/artifacts/importer.h"

#include <unistd.h>

#include <array>
#include <string>
#include <string_view>

#include "base/escape.h"
#include "gate/cancel.h"
#include "gate/regular_file.h"
#include "store/digest.h"
#include "store/sync_tree.h"

namespace bulkhead {
namespace {

constexpr size_t kBlockBytes = 4096;

// The length of the leading blocks that are all zeros, or that are all not.
size_t LeadingRun(std::string_view bytes, bool zeros) {
  static constexpr std::array<char, kBlockBytes> kZeros{};
  size_t length = 0;
  while (length < bytes.size()) {
    const std::string_view block = bytes.substr(length, kBlockBytes);
    if ((block == std::string_view(kZeros.data(), block.size())) != zeros) break;
    length += block.size();
  }
  return length;
}

// Seeks over blocks of zeros. The file already has its final size.
Result<> WriteSparse(const Fd& file, std::string_view bytes) {
  while (!bytes.empty()) {
    if (const size_t hole = LeadingRun(bytes, true); hole > 0) {
      RETURN_IF_ERROR(
          Checked(lseek(file.get(), static_cast<off_t>(hole), SEEK_CUR), "cannot seek"));
      bytes.remove_prefix(hole);
    }
    const size_t data = LeadingRun(bytes, false);
    RETURN_IF_ERROR(WriteAll(file, bytes.substr(0, data)));
    bytes.remove_prefix(data);
  }
  return {};
}

// Returns the file's digest, which names its copy.
Result<std::string> StoreBlob(const std::string& path, const OutputSurvey::File& file,
                              const Dir& destination, ChunkReader& reader) {
  const std::string incoming = "incoming";
  ASSIGN_OR_RETURN(const Fd from, OpenRegular(*file.root, path, file.size));
  ASSIGN_OR_RETURN(const Fd to, destination.OpenBeneath(incoming, O_WRONLY | O_CREAT | O_EXCL));
  RETURN_IF_ERROR(Checked(ftruncate(to.get(), static_cast<off_t>(file.size)), "cannot write"));
  Sha256 hash;
  RETURN_IF_ERROR(reader.Read(from, file.size, [&](std::string_view chunk) {
    hash.Update(chunk);
    return WriteSparse(to, chunk);
  }));
  std::string digest = hash.HexDigest();
  const Result<> moved = destination.Move(incoming, destination, digest);
  const bool known = !moved && moved.error().system_error == EEXIST;
  RETURN_IF_ERROR(known ? destination.RemoveTree(incoming) : moved);
  return digest;
}

}  // namespace

Result<ImportedOutput> ImportOutput(const ImportRequest& request,
                                    const std::function<Result<Dir>()>& make_destination,
                                    const std::atomic<bool>& cancelled) {
  ASSIGN_OR_RETURN(OutputSurvey survey, SurveyOutput(request, cancelled));
  ImportedOutput imported{.rejected = std::move(survey.rejected)};
  if (survey.files.empty()) return imported;

  ASSIGN_OR_RETURN(const Dir destination, make_destination());
  ChunkReader reader(cancelled);
  imported.artifacts.reserve(survey.files.size());
  for (const auto& [path, file] : survey.files) {
    RETURN_IF_ERROR(CheckNotCancelled(cancelled));
    Result<std::string> digest = StoreBlob(path, file, destination, reader);
    if (!digest) return Within("cannot publish " + Quoted(path), digest.error());
    imported.artifacts.push_back({path, file.size, std::move(*digest)});
  }
  RETURN_IF_ERROR(SyncTree(destination));
  return imported;
}

}  // namespace bulkhead
