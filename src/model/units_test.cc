#include "model/units.h"

#include <gtest/gtest.h>

namespace bulkhead {
namespace {

using namespace std::chrono_literals;

TEST(UnitsTest, ReadsEverySpellingOfASize) {
  for (const char* text : {"512m", "512M", "512MB", "512MiB", "512 Mi", "0.5g", "536870912"}) {
    EXPECT_EQ(ParseSize(text).value_or(0), 512 * kMiB) << text;
  }
  for (const char* text : {"", "lots", "-1m", "1,5g", "1.2.3", "1e3", "1x", "1mm", "99999999t"}) {
    EXPECT_FALSE(ParseSize(text)) << text;
  }
}

TEST(UnitsTest, ReadsEverySpellingOfADuration) {
  for (const char* text : {"1h30m", "90m", "1.5h", "5400", "5400s", "1H 30M", "5400000ms"}) {
    EXPECT_EQ(ParseDuration(text).value_or(0ms), 90min) << text;
  }
  for (const char* text : {"", "soon", "-1s", "1h30", "1m1h", "5x", "s", "99999999999d"}) {
    EXPECT_FALSE(ParseDuration(text)) << text;
  }
}

TEST(UnitsTest, FormatsForPeople) {
  EXPECT_EQ(FormatSize(1536 * kMiB), "1.5 GiB");
  EXPECT_EQ(FormatSize(12), "12 B");
  EXPECT_EQ(FormatDuration(90min), "1h30m");
}

}  // namespace
}  // namespace bulkhead
