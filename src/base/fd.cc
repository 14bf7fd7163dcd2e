#include "base/fd.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "base/escape.h"

namespace bulkhead {

void Fd::Reset(int number) {
  const int saved = errno;
  if (number_ >= 0) close(number_);
  number_ = number;
  errno = saved;
}

Result<Fd> Fd::Duplicate() const {
  return Own(fcntl(number_, F_DUPFD_CLOEXEC, 3), "cannot duplicate a descriptor");
}

Result<Fd> Own(long returned, std::string_view action) {
  RETURN_IF_ERROR(Checked(returned, action));
  return Fd(static_cast<int>(returned));
}

Result<Fd> OpenPath(const std::string& path, int flags, mode_t mode) {
  Fd file(open(path.c_str(), flags | O_CLOEXEC, mode));
  if (!file) return FailErrno("cannot open {}", Quoted(path));
  return file;
}

Result<FdPair> MakePipe() {
  std::array<int, 2> ends{};
  RETURN_IF_ERROR(Checked(pipe2(ends.data(), O_CLOEXEC), "cannot create a pipe"));
  return FdPair{Fd(ends[0]), Fd(ends[1])};
}

Result<FdPair> MakeSocketPair(int type) {
  std::array<int, 2> ends{};
  RETURN_IF_ERROR(Checked(socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends.data()),
                          "cannot create a socket pair"));
  return FdPair{Fd(ends[0]), Fd(ends[1])};
}

Result<struct stat> Stat(const Fd& file) {
  struct stat info{};
  RETURN_IF_ERROR(Checked(fstat(file.get(), &info), "cannot examine a file"));
  return info;
}

Result<> SetNonBlocking(const Fd& file) {
  const int flags = fcntl(file.get(), F_GETFL);
  return Checked(flags < 0 ? flags : fcntl(file.get(), F_SETFL, flags | O_NONBLOCK),
                 "cannot make a descriptor non-blocking");
}

Result<size_t> ReadSome(const Fd& file, std::span<char> buffer) {
  const ssize_t got = TEMP_FAILURE_RETRY(read(file.get(), buffer.data(), buffer.size()));
  RETURN_IF_ERROR(Checked(got, "cannot read"));
  return static_cast<size_t>(got);
}

Result<size_t> ReadAt(const Fd& file, std::span<char> buffer, uint64_t offset) {
  size_t filled = 0;
  while (filled < buffer.size()) {
    const ssize_t got =
        TEMP_FAILURE_RETRY(pread(file.get(), buffer.data() + filled, buffer.size() - filled,
                                 static_cast<off_t>(offset + filled)));
    RETURN_IF_ERROR(Checked(got, "cannot read"));
    if (got == 0) break;
    filled += static_cast<size_t>(got);
  }
  return filled;
}

Result<std::string> ReadAll(const Fd& file, size_t limit) {
  std::string content;
  std::array<char, 8192> buffer;
  while (true) {
    ASSIGN_OR_RETURN(const size_t got, ReadSome(file, buffer));
    if (got == 0) return content;
    if (got > limit - content.size()) return Fail(Code::kTooLarge, "it is over {} bytes", limit);
    content.append(buffer.data(), got);
  }
}

Result<std::string> ReadPath(const std::string& path, size_t limit) {
  ASSIGN_OR_RETURN(const Fd file, OpenPath(path, O_RDONLY));
  Result<std::string> content = ReadAll(file, limit);
  if (!content) return Within(Quoted(path), content.error());
  return content;
}

Result<> WriteAll(const Fd& file, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(file.get(), bytes.data(), bytes.size()));
    RETURN_IF_ERROR(Checked(written, "cannot write"));
    bytes.remove_prefix(static_cast<size_t>(written));
  }
  return {};
}

Result<> CopySparse(const Fd& from, const Fd& to) {
  constexpr std::string_view kAction = "cannot copy a file";
  ASSIGN_OR_RETURN(const struct stat info, Stat(from));
  RETURN_IF_ERROR(Checked(ftruncate(to.get(), info.st_size), kAction));
  for (off_t position = 0; position < info.st_size;) {
    position = lseek(from.get(), position, SEEK_DATA);
    if (position < 0 && errno == ENXIO) break;
    RETURN_IF_ERROR(Checked(position, kAction));
    const off_t end = lseek(from.get(), position, SEEK_HOLE);
    RETURN_IF_ERROR(Checked(end, kAction));
    RETURN_IF_ERROR(Checked(lseek(to.get(), position, SEEK_SET), kAction));
    while (position < end) {
      const ssize_t sent = TEMP_FAILURE_RETRY(
          sendfile(to.get(), from.get(), &position, static_cast<size_t>(end - position)));
      RETURN_IF_ERROR(Checked(sent, kAction));
      if (sent == 0) return Fail(Code::kInternal, "a file shrank while it was being copied");
    }
  }
  return {};
}

}  // namespace bulkhead
