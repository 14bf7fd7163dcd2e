#include "store/digest.h"

#include <gtest/gtest.h>

namespace bulkhead {
namespace {

TEST(Sha256Test, MatchesKnownDigestsHoweverTheBytesArrive) {
  const std::string of_abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
  EXPECT_EQ(Sha256Hex("abc"), of_abc);
  Sha256 hash;
  for (const char* piece : {"a", "", "bc"}) hash.Update(piece);
  EXPECT_EQ(hash.HexDigest(), of_abc);
  EXPECT_EQ(hash.HexDigest(), "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855");
}

}  // namespace
}  // namespace bulkhead
