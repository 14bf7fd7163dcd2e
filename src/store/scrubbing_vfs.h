// Keeps erased rows out of the database's file.
//
// secure_delete overwrites a row where it lies, but when SQLite rebalances its trees it leaves
// copies of the rows that moved in the unused middle of their old pages. This VFS zeroes that part
// of each page on its way into the file.
#pragma once

#include <cstdint>
#include <span>

namespace bulkhead {

// A tree's page is known by its first byte. Other pages begin with a page number, which can be
// mistaken for that only above this. Pointer maps could be too, so auto_vacuum must be off.
constexpr int64_t kMaxScrubbablePages = (1 << 25) - 1;
constexpr int kScrubbablePageBytes = 4096;

// Registers the VFS once, and gives its name.
const char* ScrubbingVfs();

// For any page but the file's first.
void ScrubPage(std::span<unsigned char> page);

}  // namespace bulkhead
