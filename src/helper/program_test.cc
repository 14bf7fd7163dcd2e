// The real program and its system-call filter.
#include <gmock/gmock.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/testing.h"
#include "helper/syscall_filter.h"
#include "helper/test_archives.h"
#include "wire/helper_protocol.h"

namespace bulkhead::helper {
namespace {

using ::testing::HasSubstr;

constexpr wire::UnpackLimits kLimits = {100, 8, 1 << 24, 10, 1 << 24};

pid_t Spawn(const Fd& control, const Fd& archive, const Dir& target) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  std::vector<Fd> copies;
  for (const auto& [from, to] : {std::pair{control.get(), wire::kHelperControlFd},
                                 {archive.get(), wire::kHelperArchiveFd},
                                 {target.get(), wire::kHelperTargetFd}}) {
    // High numbers, so that placing one descriptor cannot close another.
    copies.push_back(Must(Own(fcntl(from, F_DUPFD_CLOEXEC, 10), "cannot duplicate")));
    posix_spawn_file_actions_adddup2(&actions, copies.back().get(), to);
  }
  std::string program = BULKHEAD_HELPER_PROGRAM;
  char* const arguments[] = {program.data(), nullptr};
  char* const variables[] = {nullptr};
  pid_t pid = 0;
  CHECK(posix_spawn(&pid, program.c_str(), &actions, nullptr, arguments, variables) == 0);
  posix_spawn_file_actions_destroy(&actions);
  return pid;
}

// The reply's error, or "ok".
std::string RunHelper(const std::string& archive, const Dir& target, wire::TreeKind kind) {
  FdPair control = Must(MakeSocketPair(SOCK_SEQPACKET));
  const pid_t pid = Spawn(control.second, FileHolding(archive), target);
  control.second.Reset();
  Must(WriteAll(control.first, wire::Encode(wire::UnpackRequest{kind, kLimits})));
  const auto reply = Must(wire::Decode<wire::UnpackReply>(Must(ReadAll(control.first, 8192))));

  // It has ended but is not yet reaped, so its status can still be read. The filter depends on the
  // request, and without one it has read nothing else.
  const std::string state = Must(ReadPath(fmt::format("/proc/{}/status", pid), 1 << 16));
  EXPECT_EQ(state.contains("NoNewPrivs:\t1\nSeccomp:\t2\n"), kind <= wire::TreeKind::kGuestTree);
  int status = -1;
  EXPECT_EQ(waitpid(pid, &status, 0), pid);
  EXPECT_EQ(status, 0);
  return reply.error ? reply.error->message : "ok";
}

TEST(ProgramTest, UnpacksEveryFormatUnderItsFilter) {
  const std::string name = "folder/cafe\xcc\x81";
  const std::string content(1 << 20, 'x');
  const std::string tar = Tar({{.name = "x", .content = content, .pax = PaxRecord("path", name)},
                               {"link", "", '5'},
                               {"link", "folder", '2'},
                               {"copy", name, '1'}});
  const std::string zip = Zip({{.name = name, .content = content, .flags = kZipUtf8},
                               {"caf\x82", "x"},
                               {"link", "folder", S_IFLNK | 0777}});
  std::vector archives = {tar, zip};
  for (const char* filter : {"gzip", "zstd", "xz", "bzip2"}) {
    archives.push_back(Compress(tar, filter));
  }
  for (const std::string& archive : archives) {
    SCOPED_TRACE(&archive - archives.data());
    const TempDir target;
    ASSERT_EQ(RunHelper(archive, target.dir(), wire::TreeKind::kProject), "ok");
    EXPECT_TRUE(target.Read(name) == content);
    EXPECT_EQ(Must(target.dir().StatEntry(name)).st_mtime, kTestTime);
    EXPECT_EQ(Must(target.dir().ReadLink("link")), "folder");
  }
}

TEST(ProgramTest, UnpacksARootUnderItsFilter) {
  if (geteuid() != 0) GTEST_SKIP() << "setting owners needs root";
  const TempDir target;
  const std::string tar = Tar({{"bin", "usr/bin", '2'}, {.name = "bin/su", .owner = 5}});
  ASSERT_EQ(RunHelper(tar, target.dir(), wire::TreeKind::kRoot), "ok");
  EXPECT_EQ(Must(target.dir().StatEntry("usr/bin/su")).st_uid, 5);
}

TEST(ProgramTest, RepliesWithTheReasonForARefusal) {
  const TempDir target;
  EXPECT_THAT(RunHelper("text", target.dir(), wire::TreeKind::kProject), HasSubstr("not a tar"));
  EXPECT_THAT(RunHelper(Tar({}), target.dir(), wire::TreeKind{9}), HasSubstr("malformed request"));
}

// How many of five calls the kernel never got to see. Their arguments are such that each fails.
int CountFilteredCalls() {
  const auto filtered = [](long returned) { return returned < 0 && errno == ENOSYS ? 1 : 0; };
  return filtered(syscall(SYS_execve, "", nullptr, nullptr)) +
         filtered(syscall(SYS_socket, -1, 0, 0)) +
         filtered(syscall(SYS_clone, CLONE_THREAD, 0, 0, 0, 0)) +
         filtered(syscall(SYS_mknodat, -1, "", 0, 0)) +
         filtered(syscall(SYS_mmap, 0, 0, PROT_READ | PROT_EXEC, MAP_PRIVATE, -1, 0));
}

TEST(SyscallFilterDeathTest, BlocksProgramsSocketsForksDevicesAndCode) {
  EXPECT_EQ(CountFilteredCalls(), 0);
  EXPECT_EXIT(_exit(InstallSyscallFilter() ? CountFilteredCalls() : 100),
              ::testing::ExitedWithCode(5), "");
}

}  // namespace
}  // namespace bulkhead::helper
