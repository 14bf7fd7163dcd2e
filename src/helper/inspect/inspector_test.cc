#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/testing.h"
#include "helper/inspect/decimal.h"
#include "helper/inspect/lines.h"
#include "helper/inspect/syscall_filter.h"
#include "wire/inspector_protocol.h"

namespace bulkhead::inspect {
namespace {

using namespace std::string_view_literals;

std::string InPieces(std::string_view bytes, size_t size) {
  Must(PrepareToReadText());
  return Must(ReadText([&]() -> Result<std::string_view> {
    const std::string_view piece = bytes.substr(0, size);
    bytes.remove_prefix(piece.size());
    return piece;
  }));
}

std::string Utf16(std::u16string_view text, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    bytes += static_cast<char>(big_endian ? unit >> 8 : unit);
    bytes += static_cast<char>(big_endian ? unit : unit >> 8);
  }
  return bytes;
}

TEST(LineReaderTest, GivesTheSameLinesWhereverThePiecesEnd) {
  const std::u16string wide = u"name,amount\r\n\r\né😀\rlast";
  for (const std::string& file :
       {std::string("name,amount\n\né😀\nlast\n"),
        std::string("\ufeffname,amount\r\n\ré😀\r\nlast"), Utf16(u"\ufeff" + wide, false),
        Utf16(u"\ufeff" + wide, true), Utf16(wide, false), Utf16(wide, true)}) {
    for (size_t size = 1; size <= file.size(); ++size) {
      ASSERT_EQ(InPieces(file, size), "name,amount\n\né😀\nlast\n") << size;
    }
  }
}

TEST(LineReaderTest, LosesNoByteOfOtherEncodings) {
  EXPECT_EQ(InPieces("caf\xe9 \x80\x81\ncafé", 3), "café €\\x81\ncafé\n");
  EXPECT_EQ(InPieces("\xff\xfe\x00\xd8z\0"sv, 3), "\\x00\\xd8z\n");
}

// What a cell is worth with a decimal point, and with a decimal comma.
std::string Readings(std::string_view text) {
  const Cell cell = ReadCell(text);
  const auto shown = [&](Mark mark) { return cell.with[mark] ? cell.with[mark]->Text() : "no"; };
  return shown(kPoint) + " " + shown(kComma);
}

TEST(ReadCellTest, ReadsNumbersAsPeopleWriteThem) {
  const std::pair<const char*, const char*> cases[] = {
      {"12", "12 12"},
      {"007", "7 7"},
      {"1,204.50", "1204.50 no"},
      {"1.204,50", "no 1204.50"},
      {"1,204", "1204 1.204"},
      {"0,204", "no 0.204"},
      {"1234.567", "1234.567 no"},
      {"1.234.567", "no 1234567"},
      {"12,34,567.8", "1234567.8 no"},
      {"1\u202f204,5", "no 1204.5"},
      {"1'204.5", "1204.5 no"},
      {"-.05", "-0.05 no"},
      {"−62.45", "-62.45 no"},
      {"62.45-", "-62.45 no"},
      {"($62.45)", "-62.45 no"},
      {"$ (62.45)", "-62.45 no"},
      {"-62,45 €", "no -62.45"},
      {"+1.5E+3", "1500 no"},
      {"15e-4", "0.0015 0.0015"},
  };
  for (const auto& [text, readings] : cases) EXPECT_EQ(Readings(text), readings) << text;
}

TEST(ReadCellTest, TakesAllElseForText) {
  for (const char* text : {"INV-2041", "2024-03-01", "31.01.2024", "1,20,4", "1 2", "10.0.0.1",
                           "--5", "(-5)", "5 CR", "$5€", "1e", "1e999", "0x10", "1,204 000"}) {
    EXPECT_TRUE(ReadCell(text).is_text()) << text;
  }
}

TEST(DecimalTest, SumsAreExactAtAnySize) {
  Decimal sum;
  for (const char* text : {"1e40", "0.1", "0.2", "-0.30000000000000000000001", "-1e40"}) {
    sum += *ReadCell(text).with[kPoint];
  }
  EXPECT_EQ(sum.Text(), "-0.00000000000000000000001");
  EXPECT_EQ(Decimal(150, 2), Decimal(15, 1));
  EXPECT_NE(Decimal(15, 2), Decimal(15, 1));
}

enum class Filter : uint8_t { kNone, kForArchives, kForFolders };

bool IsBlocked(Filter filter, long (*call)()) {
  const pid_t child = fork();
  if (child == 0) {
    if (filter != Filter::kNone) Must(InstallSyscallFilter(filter == Filter::kForFolders));
    syscall(SYS_exit_group, call() == -1 && errno == ENOSYS ? 1 : 0);
  }
  int status = 0;
  CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status));
  return WEXITSTATUS(status) == 1;
}

TEST(SyscallFilterTest, BlocksAllButReadingAndAnswering) {
  // The arguments are wrong, so that a call which passes has no effect.
  long (*const calls[])() = {
      [] { return syscall(SYS_execve, "", nullptr, nullptr); },
      [] { return syscall(SYS_socket, -1, 0, 0); },
      [] { return syscall(SYS_kill, getpid(), 0); },
      [] { return syscall(SYS_openat, -1, "", O_RDONLY); },
      [] { return syscall(SYS_mkdirat, -1, "", 0); },
      [] { return syscall(SYS_write, wire::kInspectorSourceFd, "", 0); },
      [] { return syscall(SYS_mmap, nullptr, 0, PROT_EXEC, 0, -1, 0); },
  };
  for (const auto call : calls) {
    EXPECT_FALSE(IsBlocked(Filter::kNone, call));
    EXPECT_TRUE(IsBlocked(Filter::kForFolders, call));
  }
  EXPECT_FALSE(IsBlocked(Filter::kForArchives,
                         [] { return syscall(SYS_write, wire::kInspectorControlFd, "", 0); }));
  const auto open = [] { return syscall(SYS_openat2, -1, "", nullptr, 0); };
  EXPECT_FALSE(IsBlocked(Filter::kForFolders, open));
  EXPECT_TRUE(IsBlocked(Filter::kForArchives, open));
}

}  // namespace
}  // namespace bulkhead::inspect
