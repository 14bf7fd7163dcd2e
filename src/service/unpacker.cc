#include "service/unpacker.h"

#include "runtime/unpack.h"
#include "store/digest.h"
#include "store/layout.h"

namespace bulkhead {
namespace {

constexpr uint32_t kMaxDepth = 128;
constexpr uint64_t kMaxExpansion = 200;
constexpr uint64_t kExpansionAllowance = 256 * kMiB;
constexpr uint64_t kMaxImageBytes = 64 * kGiB;
constexpr uint64_t kMaxImageEntries = 5'000'000;

Failure TooLarge(wire::TreeKind kind, uint64_t limit) {
  return Fail(Code::kTooLarge, "the archive is larger than the {} that {}", FormatSize(limit),
              kind == wire::TreeKind::kImage ? "an image may be" : "storage.max_input allows");
}

}  // namespace

wire::UnpackLimits Unpacker::LimitsFor(wire::TreeKind kind) const {
  const bool image = kind == wire::TreeKind::kImage;
  return {.max_entries = image ? kMaxImageEntries : site_.config.max_input_files,
          .max_depth = kMaxDepth,
          .max_bytes = image ? kMaxImageBytes : site_.config.max_input,
          .max_expansion = kMaxExpansion,
          .expansion_allowance = kExpansionAllowance};
}

Task<Result<Archive>> Unpacker::Receive(Upload upload, wire::TreeKind kind) {
  const uint64_t limit = LimitsFor(kind).max_bytes;
  if (upload.declared_size > limit) co_return TooLarge(kind, limit);
  CO_ASSIGN_OR_RETURN(Fd file, site_.storage.MakeFile());
  const bool hashed = kind != wire::TreeKind::kImage;
  Sha256 hash;
  for (uint64_t size = 0;;) {
    CO_RETURN_IF_ERROR(site_.storage.CheckSpace());
    CO_ASSIGN_OR_RETURN(const std::string_view piece, co_await upload.read());
    if (piece.empty()) break;
    size += piece.size();
    if (size > limit) co_return TooLarge(kind, limit);
    if (hashed) hash.Update(piece);
    if (const Result<> written = WriteAll(file, piece); !written) {
      co_return Within("cannot store the archive", written.error());
    }
  }
  co_return Archive{std::move(file), hashed ? DigestOf(hash.HexDigest()) : ""};
}

Task<Result<>> Unpacker::Unpack(const Archive& archive, wire::TreeKind kind, std::string target) {
  return Unpack(archive, wire::UnpackRequest{kind}, std::move(target), nullptr);
}

Task<Result<>> Unpacker::Unpack(const Archive& archive, wire::UnpackRequest request,
                                std::string target, std::function<bool()> abandoned) {
  request.limits = LimitsFor(request.kind);
  const Semaphore::Permit permit = co_await helpers_.Acquire();
  CO_ASSIGN_OR_RETURN(const Fd read_only,
                      OpenPath(fmt::format("/proc/self/fd/{}", archive.file.get()), O_RDONLY));
  CO_RETURN_IF_ERROR(co_await bulkhead::Unpack(jail_, read_only, std::move(target),
                                               std::move(request), std::move(abandoned)));
  co_return site_.storage.CheckSpace();
}

}  // namespace bulkhead
