#include "cli/session_terminal.h"

#include <gtest/gtest.h>

namespace bulkhead::cli {
namespace {

TEST(DetachKeysTest, FindsThePairAcrossReads) {
  DetachKeys keys;
  EXPECT_EQ(keys.Filter("ls\x10"), "ls");
  EXPECT_FALSE(keys.pressed());
  EXPECT_EQ(keys.Filter("\x11rest"), "");
  EXPECT_TRUE(keys.pressed());
}

TEST(DetachKeysTest, PassesEitherKeyAlone) {
  DetachKeys keys;
  EXPECT_EQ(keys.Filter("\x11\x10\x10"), "\x11\x10");
  EXPECT_EQ(keys.Filter("x\x11"), "\x10x\x11");
  EXPECT_FALSE(keys.pressed());
}

}  // namespace
}  // namespace bulkhead::cli
