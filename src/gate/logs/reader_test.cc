#include "gate/logs/reader.h"

#include <gmock/gmock.h>

#include "base/testing.h"
#include "gate/logs/log_file.h"

namespace bulkhead {
namespace {

using enum FrameKind;

class LogReaderTest : public testing::Test {
 protected:
  Fd Store(const std::string& content) {
    folder.Write("log", content);
    return Must(folder.dir().OpenBeneath("log", O_RDONLY));
  }

  std::string ReadWhole(const std::string& content, LogReader reader) {
    const Fd file = Store(content);
    std::string bytes;
    for (batches = 1;; ++batches) {
      const LogBatch batch = Must(reader.Read(file, content.size()));
      EXPECT_LE(batch.bytes.size(), 320U * 1024);
      bytes += batch.bytes;
      if (batch.caught_up) return bytes;
    }
  }

  TempDir folder;
  int batches = 0;
  const std::string first = EncodeFrame(kStdout, 1, 1, "abc");
  const std::string sample = first + EncodeFrame(kStderr, 1, 1, "oops") +
                             EncodeFrame(kGap, 1, 0, EncodeGap(77)) +
                             EncodeFrame(kStdout, 1, 2, "defg");
};

TEST_F(LogReaderTest, FiltersByStreamStepAndOffset) {
  EXPECT_EQ(ReadWhole(sample, {}), sample);
  EXPECT_EQ(ReadWhole(sample, LogReader({.stream = kStderr})), "oops");
  EXPECT_EQ(ReadWhole(sample, LogReader({.step = 2, .offset = 1})), "efg");
  for (size_t offset = 0; offset <= 9; ++offset) {
    EXPECT_EQ(ReadWhole(sample, LogReader({.offset = offset})),
              std::string("abcdefg").erase(0, offset));
  }
}

TEST_F(LogReaderTest, FollowsAGrowingEnd) {
  LogReader reader({.offset = 4});
  EXPECT_TRUE(Must(reader.Read(Fd(), 0)).caught_up);
  const Fd file = Store(sample);
  EXPECT_EQ(Must(reader.Read(file, first.size())).bytes, "");
  EXPECT_EQ(Must(reader.Read(file, sample.size())).bytes, "efg");
  EXPECT_EQ(Must(reader.Read(file, sample.size())).bytes, "");
}

TEST_F(LogReaderTest, IgnoresATornLastFrame) {
  for (size_t length = 0; length < first.size(); ++length) {
    EXPECT_EQ(ReadWhole(sample + first.substr(0, length), {}), sample);
  }
  EXPECT_EQ(ReadWhole(sample + std::string(4096, '\0'), {}), sample);
}

TEST_F(LogReaderTest, RefusesAFrameLongerThanTheCollectorWrites) {
  const std::string damaged = EncodeFrame(kStdout, 1, 1, std::string(kMaxLogPayload + 1, 'x'));
  EXPECT_THAT(ErrorOf(LogReader().Read(Store(damaged), damaged.size())),
              testing::HasSubstr("damaged"));
}

TEST_F(LogReaderTest, BoundsEachBatchEvenWhenItSkips) {
  std::string large;
  for (char fill = 'a'; fill < 'm'; ++fill) {
    large += EncodeFrame(kStdout, 1, 1, std::string(kMaxLogPayload, fill));
  }
  EXPECT_TRUE(ReadWhole(large, {}) == large);

  std::string tiny;
  for (int i = 0; i < 10'000; ++i) tiny += EncodeFrame(kStderr, 1, 1, "e");
  EXPECT_EQ(ReadWhole(tiny + first, LogReader(LogFilter{})), "abc");
  EXPECT_GT(batches, 1);
}

TEST_F(LogReaderTest, RecountsTheWholeFrames) {
  const LogTotals totals = Must(RecountLog(Store(sample + first.substr(0, 9))));
  EXPECT_EQ(totals.stdout_bytes, 7U);
  EXPECT_EQ(totals.stderr_bytes, 4U);
  EXPECT_EQ(totals.prepare_bytes, 0U);
  EXPECT_EQ(totals.dropped_bytes, 77U);
}

}  // namespace
}  // namespace bulkhead
