#include "base/spelling.h"

#include <gtest/gtest.h>

#include <array>

namespace bulkhead {
namespace {

TEST(NearestWordTest, FindsWhatWasMeant) {
  const std::array<std::string_view, 3> known{"memory", "max_log", "timeout"};
  EXPECT_EQ(NearestWord("memroy", known), "memory");
  EXPECT_EQ(NearestWord("MAX-LOG", known), "max_log");
  EXPECT_EQ(NearestWord("anything", {}), "");
}

}  // namespace
}  // namespace bulkhead
