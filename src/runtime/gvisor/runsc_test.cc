#include "runtime/gvisor/runsc.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace bulkhead {
namespace {

using testing::HasSubstr;

TEST(RunscVersionTest, TakesRecentBuildsOfDebianAndUpstream) {
  EXPECT_TRUE(CheckRunscVersion("runsc version 0.0~20240729.0"));
  EXPECT_TRUE(CheckRunscVersion("runsc version release-20250120.0-12-gabcdef"));
}

TEST(RunscVersionTest, NamesWhatItRefuses) {
  EXPECT_THAT(CheckRunscVersion("runsc version 0.0~20221219.0").error().message,
              HasSubstr("0.0~20221219.0 is too old"));
  for (const char* other :
       {"runc version 20250101", "runsc version VERSION_MISSING", "runsc version 20"}) {
    EXPECT_THAT(CheckRunscVersion(other).error().message, HasSubstr("not a release of runsc"));
  }
}

}  // namespace
}  // namespace bulkhead
