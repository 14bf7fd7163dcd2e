// bulkhead-holes.so, preloaded into a VMM that restores a snapshot.
//
// The snapshot's memory is a sparse memfd, which the VMM maps privately. The first touch of a hole
// in such a mapping allocates a page in the memfd, seal or no seal, and then copies it: the guest
// would be charged twice, and the snapshot would grow for good. So the holes are mapped over with
// anonymous memory. No protection depends on this.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace {

// Smaller ones are not worth a mapping each.
constexpr off_t kLeastHoleBytes = 64 * 1024;

void* Map(void* address, size_t length, int protection, int flags, int fd, off_t offset) {
  return reinterpret_cast<void*>(syscall(SYS_mmap, address, length, protection, flags, fd, offset));
}

bool CoverHoles(char* memory, off_t length, int protection, int fd) {
  for (off_t end = 0; end < length;) {
    const off_t start = lseek(fd, end, SEEK_HOLE);
    if (start < 0 || start >= length) break;
    end = lseek(fd, start, SEEK_DATA);
    if (end < 0 || end > length) end = length;
    if (end - start >= kLeastHoleBytes &&
        Map(memory + start, end - start, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
            0) == MAP_FAILED) {
      return false;
    }
  }
  return true;
}

}  // namespace

extern "C" void* mmap64(void* address, size_t length, int protection, int flags, int fd,
                        off_t offset) noexcept {
  void* memory = Map(address, length, protection, flags, fd, offset);
  if (memory == MAP_FAILED || fd < 0 || offset != 0 || (flags & MAP_TYPE) != MAP_PRIVATE)
    return memory;
  const int seals = fcntl(fd, F_GET_SEALS);
  if (seals < 0 || (seals & F_SEAL_WRITE) == 0) return memory;
  return CoverHoles(static_cast<char*>(memory), static_cast<off_t>(length), protection, fd)
             ? memory
             : MAP_FAILED;
}
