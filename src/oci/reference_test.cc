#include "oci/reference.h"

#include <gmock/gmock.h>

#include "base/testing.h"

namespace bulkhead::oci {
namespace {

using ::testing::HasSubstr;

std::string Digest() { return "sha256:" + std::string(64, 'a'); }
std::string InFull(const std::string& text) { return Must(ParseReference(text)).Text(); }

TEST(ReferenceTest, ShortNamesMeanDockerHub) {
  EXPECT_EQ(InFull("python"), "docker.io/library/python:latest");
  EXPECT_EQ(InFull("python:3.12-slim"), "docker.io/library/python:3.12-slim");
  EXPECT_EQ(InFull("team/app:RC_1"), "docker.io/team/app:RC_1");
  EXPECT_EQ(InFull("index.docker.io/python"), "docker.io/library/python:latest");
  EXPECT_EQ(InFull("localhost:5000"), "docker.io/library/localhost:5000");
  EXPECT_EQ(Must(ParseReference("python")).ApiHost(), "registry-1.docker.io");
}

TEST(ReferenceTest, AFirstPartThatLooksLikeAHostIsTheRegistry) {
  EXPECT_EQ(InFull("localhost/a"), "localhost/a:latest");
  EXPECT_EQ(InFull("Registry.Example:5000/a/b__c--d.e:1"), "registry.example:5000/a/b__c--d.e:1");
  EXPECT_EQ(Must(ParseReference("[::1]:5000/a")).ApiHost(), "[::1]:5000");
}

TEST(ReferenceTest, ADigestWinsOverATag) {
  EXPECT_EQ(InFull("a:1@" + Digest()), "docker.io/library/a@" + Digest());
}

TEST(ReferenceTest, SaysWhatIsWrong) {
  for (const char* text : {"", "Python", "a//b", "a/", "a/../b", "a..b", "a?x=1", "a b"}) {
    EXPECT_THAT(ErrorOf(ParseReference(text)), HasSubstr("a repository is")) << text;
  }
  for (const char* text : {"a:", "a:-1", "a:1:2", "a:1#"}) {
    EXPECT_THAT(ErrorOf(ParseReference(text)), HasSubstr("a tag is")) << text;
  }
  for (const char* text : {"a.b:0/c", "a.b:65536/c", "a..b/c", "a.b#/c", "[::1/c", "a.b:/c"}) {
    EXPECT_THAT(ErrorOf(ParseReference(text)), HasSubstr("HOST:PORT")) << text;
  }
  EXPECT_THAT(ErrorOf(ParseReference("a@sha256:12")), HasSubstr("a digest is"));
  EXPECT_THAT(ErrorOf(ParseReference("https://a.b/c")), HasSubstr("scheme"));
  EXPECT_THAT(ErrorOf(ParseReference(std::string(250, 'a'))), HasSubstr("255"));
}

TEST(ReferenceTest, ABareNameIsNeverPulledUnasked) {
  for (const char* name : {"python:3", "team/app"}) EXPECT_TRUE(SuitsPullOnFirstUse(name)) << name;
  EXPECT_TRUE(SuitsPullOnFirstUse("a@" + Digest()));
  for (const char* name : {"", "python", "host", "./folder", "A:1"}) {
    EXPECT_FALSE(SuitsPullOnFirstUse(name)) << name;
  }
  EXPECT_FALSE(SuitsPullOnFirstUse(Digest()));
}

}  // namespace
}  // namespace bulkhead::oci
