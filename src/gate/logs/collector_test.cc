#include "gate/logs/collector.h"

#include <gmock/gmock.h>
#include <sys/resource.h>

#include <csignal>
#include <map>
#include <random>

#include "base/testing.h"
#include "gate/logs/log_file.h"
#include "model/units.h"

namespace bulkhead {
namespace {

using enum FrameKind;
using testing::ElementsAre;

struct Frame {
  FrameKind kind;
  uint16_t step;
  std::string payload;
  bool operator==(const Frame&) const = default;
};

class LogCollectorTest : public testing::Test {
 protected:
  LogCollector Make(uint64_t max_log) {
    Must(folder.dir().RemoveTree("log"));
    return {2, max_log,
            [this] { return folder.dir().OpenBeneath("log", O_RDWR | O_CREAT | O_EXCL); }};
  }

  std::vector<Frame> Frames() const {
    const std::string file = folder.Has("log") ? folder.Read("log") : "";
    std::vector<Frame> frames;
    for (std::string_view rest = file; !rest.empty();) {
      const FrameHeader header = FrameHeader::Decode(rest);
      EXPECT_EQ(header.generation, 2);
      EXPECT_LE(header.length, kMaxLogPayload);
      frames.push_back(
          {header.kind, header.step, std::string(rest.substr(FrameHeader::kSize, header.length))});
      rest.remove_prefix(FrameHeader::kSize + header.length);
    }
    return frames;
  }

  TempDir folder;
};

TEST_F(LogCollectorTest, ASilentJobTouchesNoDisk) {
  LogCollector log = Make(kKiB);
  Must(log.Append(kStdout, 2, 1, ""));
  Must(log.Close());
  EXPECT_FALSE(folder.Has("log"));
}

TEST_F(LogCollectorTest, RefusesStaleAndLateOutput) {
  LogCollector log = Make(kKiB);
  EXPECT_FALSE(log.Append(kStdout, 1, 1, "stale"));
  EXPECT_FALSE(log.Append(kResult, 2, 1, "{}"));
  EXPECT_TRUE(log.Append(kStdout, 2, 1, "ok"));
  EXPECT_EQ(log.readable_bytes(), FrameHeader::kSize + 2);
  Must(log.Close());
  EXPECT_FALSE(log.Append(kStdout, 2, 1, "late"));
  EXPECT_THAT(Frames(), ElementsAre(Frame{kStdout, 1, "ok"}));
  EXPECT_EQ(log.totals().stdout_bytes, 2U);
}

TEST_F(LogCollectorTest, KeepsTheStartAndTheEndAroundAGap) {
  LogCollector log = Make(8);
  Must(log.Append(kStdout, 2, 1, "0123456789"));
  Must(log.Append(kStdout, 2, 2, "ab"));
  Must(log.Close());
  Must(log.Close());
  EXPECT_THAT(Frames(),
              ElementsAre(Frame{kStdout, 1, "0123"}, Frame{kGap, 0, R"({"dropped_bytes":4})"},
                          Frame{kStdout, 1, "89"}, Frame{kStdout, 2, "ab"}));
}

TEST_F(LogCollectorTest, AFloodDoesNotPushOutAnotherStream) {
  LogCollector log = Make(100);
  Must(log.Append(kStderr, 2, 1, std::string(500, 'e')));
  Must(log.Append(kStdout, 2, 1, "answer"));
  Must(log.Append(kStderr, 2, 1, std::string(kMiB, 'f')));
  Must(log.Close());
  const std::vector<Frame> frames = Frames();
  ASSERT_EQ(frames.size(), 4U);
  EXPECT_EQ(frames[2], (Frame{kStdout, 1, "answer"}));
  EXPECT_EQ(frames[3], (Frame{kStderr, 1, std::string(44, 'f')}));
}

TEST_F(LogCollectorTest, TinyAlternatingWritesAreHeldInFewRuns) {
  LogTail tail(kMiB);
  for (int i = 0; i < 100'000; ++i) tail.Append(i % 2 == 0 ? kStdout : kStderr, 1, "x");
  EXPECT_EQ(tail.size(), 100'000U);
  EXPECT_LT(tail.TakeFrames(1).size(), 200'000U);
}

TEST_F(LogCollectorTest, KeepsEachStreamsStartAndEndForAnyLimitAndChunking) {
  std::minstd_rand random(7);
  for (const uint64_t max_log : {0, 1, 2, 3, 1024, 300'000}) {
    for (int round = 0; round < 12; ++round) {
      SCOPED_TRACE(fmt::format("limit {}, round {}", max_log, round));
      const uint64_t total = round < 3 ? max_log + round : random() % (3 * max_log + 5);
      LogCollector log = Make(max_log);
      std::map<FrameKind, std::string> written;
      for (uint64_t left = total; left > 0;) {
        std::string chunk(1 + random() % left / (1 + random() % 20), '\0');
        for (char& byte : chunk) byte = static_cast<char>(random());
        const auto kind = static_cast<FrameKind>(1 + random() % 3);
        Must(log.Append(kind, 2, 1, chunk));
        written[kind] += chunk;
        left -= chunk.size();
      }
      Must(log.Close());

      std::map<FrameKind, std::array<std::string, 2>> kept;
      size_t gaps = 0;
      for (const Frame& frame : Frames()) {
        gaps += frame.kind == kGap ? 1 : 0;
        kept[frame.kind].at(gaps) += frame.payload;
      }
      uint64_t kept_bytes = 0;
      for (const auto& [kind, bytes] : written) {
        EXPECT_TRUE(bytes.starts_with(kept[kind][0]) && bytes.ends_with(kept[kind][1]));
        kept_bytes += kept[kind][0].size() + kept[kind][1].size();
      }
      EXPECT_EQ(kept_bytes, std::min(total, max_log));
      EXPECT_EQ(gaps, total > max_log ? 1U : 0U);
      EXPECT_EQ(log.totals().dropped_bytes, total - kept_bytes);
      EXPECT_EQ(log.totals().stderr_bytes, written[kStderr].size());
    }
  }
}

TEST_F(LogCollectorTest, AFailedWriteLeavesWholeFrames) {
  LogCollector log = Make(kMiB);
  Must(log.Append(kStdout, 2, 1, "first"));

  // A size limit cuts a write short just as a full disk does.
  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &usual), 0);
  const rlimit tight{100, usual.rlim_max};
  const auto usual_handler = signal(SIGXFSZ, SIG_IGN);
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &tight), 0);
  const Result<> torn = log.Append(kStdout, 2, 1, std::string(200, 'x'));
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &usual), 0);
  signal(SIGXFSZ, usual_handler);

  EXPECT_FALSE(torn);
  EXPECT_FALSE(log.Append(kStdout, 2, 1, "after"));
  EXPECT_FALSE(log.Close());
  EXPECT_THAT(Frames(), ElementsAre(Frame{kStdout, 1, "first"}));
  EXPECT_EQ(log.readable_bytes(), folder.Read("log").size());
  EXPECT_EQ(log.totals().dropped_bytes, 205U);
}

}  // namespace
}  // namespace bulkhead
