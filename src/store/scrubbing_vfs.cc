#include "store/scrubbing_vfs.h"

#include <sqlite3.h>

#include <algorithm>
#include <array>
#include <mutex>

#include "base/result.h"

namespace bulkhead {
namespace {

// Both are set once.
sqlite3_vfs* plain_vfs = nullptr;
const sqlite3_io_methods* plain_methods = nullptr;

int Write(sqlite3_file* file, const void* bytes, int count, sqlite3_int64 offset) {
  if (count != kScrubbablePageBytes || offset == 0 || offset % kScrubbablePageBytes != 0) {
    return plain_methods->xWrite(file, bytes, count, offset);
  }
  std::array<unsigned char, kScrubbablePageBytes> page;
  std::copy_n(static_cast<const unsigned char*>(bytes), kScrubbablePageBytes, page.begin());
  ScrubPage(page);
  return plain_methods->xWrite(file, page.data(), count, offset);
}

int Open(sqlite3_vfs* /*vfs*/, const char* name, sqlite3_file* file, int flags, int* granted) {
  const int status = plain_vfs->xOpen(plain_vfs, name, file, flags, granted);
  if (status != SQLITE_OK || (flags & SQLITE_OPEN_MAIN_DB) == 0 || name == nullptr) return status;
  static const sqlite3_io_methods scrubbing = [&] {
    plain_methods = file->pMethods;
    sqlite3_io_methods methods = *plain_methods;
    methods.xWrite = Write;
    return methods;
  }();
  if (file->pMethods == plain_methods) file->pMethods = &scrubbing;
  return status;
}

}  // namespace

// The layout is that of "B-tree Pages" in SQLite's file format.
void ScrubPage(std::span<unsigned char> page) {
  const bool is_interior = page[0] == 0x02 || page[0] == 0x05;
  if (!is_interior && page[0] != 0x0a && page[0] != 0x0d) return;
  const auto number_at = [&](size_t at) { return size_t{page[at]} << 8 | page[at + 1]; };
  const size_t pointers_end = (is_interior ? 12 : 8) + 2 * number_at(3);
  const size_t cells_start = number_at(5);
  if (pointers_end > cells_start || cells_start > page.size()) return;
  std::ranges::fill(page.subspan(pointers_end, cells_start - pointers_end), 0);
}

const char* ScrubbingVfs() {
  static sqlite3_vfs vfs;
  static std::once_flag registered;
  std::call_once(registered, [] {
    plain_vfs = sqlite3_vfs_find(nullptr);
    CHECK(plain_vfs != nullptr);
    vfs = *plain_vfs;
    vfs.zName = "bulkhead-scrubbing";
    vfs.xOpen = Open;
    CHECK(sqlite3_vfs_register(&vfs, 0) == SQLITE_OK);
  });
  return vfs.zName;
}

}  // namespace bulkhead
