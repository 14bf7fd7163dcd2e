#include "helper/unpack_image.h"

#include <gmock/gmock.h>

#include "base/testing.h"
#include "helper/archive_reader.h"
#include "helper/test_archives.h"
#include "oci/digest.h"
#include "oci/image_config.h"

namespace bulkhead::helper {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

struct Blob {
  std::string tar;
  std::string stored;
};

Blob Plain(const std::vector<TarMember>& members) { return {Tar(members), Tar(members)}; }
TarMember Folder(const std::string& name) { return {.name = name, .type = '5', .mode = 0755}; }

// A Docker archive, whose layers have only the digests of their tars.
std::string Saved(const std::vector<Blob>& layers) {
  std::vector<TarMember> members;
  json::array paths;
  json::array digests;
  for (const Blob& layer : layers) {
    members.push_back({fmt::format("{}/layer.tar", members.size()), layer.stored});
    paths.emplace_back(members.back().name);
    digests.emplace_back(oci::DigestOf(layer.tar));
  }
  members.push_back(
      {"c.json", fmt::format(R"({{"rootfs":{{"diff_ids":{}}}}})", JsonText(digests))});
  members.push_back(
      {"manifest.json", fmt::format(R"([{{"Config":"c.json","Layers":{}}}])", JsonText(paths))});
  return Tar(members);
}

class UnpackImageTest : public ::testing::Test {
 protected:
  UnpackImageTest() { Must(PrepareToReadArchives()); }

  std::string Try(const std::string& archive) const {
    Must(temp.dir().RemoveTree("target"));
    const Result<> result =
        UnpackImage(FileHolding(archive), Must(temp.dir().MakeDirs("target")), request);
    EXPECT_TRUE(result || !temp.Has("target/image.json"));
    return result ? "ok" : result.error().message;
  }
  std::vector<std::string> Names(const std::string& path = ".") const {
    return Must(Must(temp.dir().OpenDir("target/root/" + path)).List());
  }

  void SetUp() override {
    if (geteuid() != 0) GTEST_SKIP() << "restoring owners needs root";
  }

  TempDir temp;
  wire::UnpackRequest request{.kind = wire::TreeKind::kImage,
                              .limits = {.max_entries = 100,
                                         .max_depth = 8,
                                         .max_bytes = 8 * kMiB,
                                         .max_expansion = 10,
                                         .expansion_allowance = kMiB}};
};

TEST_F(UnpackImageTest, TellsALayeredImageFromARoot) {
  const std::string saved = Saved({Plain({{"file", "1"}})});
  for (const std::string& archive : {saved, Compress(saved, "gzip"), Repack(saved, "zip")}) {
    ASSERT_EQ(Try(archive), "ok");
    EXPECT_THAT(Names(), ElementsAre("file"));
    EXPECT_TRUE(oci::ParseDescription(temp.Read("target/image.json")));
  }
  ASSERT_EQ(Try(Tar({{"manifest.json", "{}"}, {"index.json", "{}"}})), "ok");
  EXPECT_THAT(Must(Must(temp.dir().OpenDir("target")).List()), ElementsAre("archive"));
}

TEST_F(UnpackImageTest, ReadsEveryCompressionAndNoticesItsEnd) {
  const std::string content = RandomBytes(250) + std::string(700'000, 'x') + RandomBytes(250);
  const std::string tar = Tar({{"file", content}});
  for (const char* filter : {"gzip", "zstd", "xz"}) {
    // In two streams, as seekable layers are.
    const std::string stored =
        Compress(tar.substr(0, 999), filter) + Compress(tar.substr(999), filter);
    ASSERT_EQ(Try(Saved({{tar, stored}})), "ok") << filter;
    EXPECT_EQ(temp.Read("target/root/file"), content);
    EXPECT_THAT(Try(Saved({{tar, stored.substr(0, stored.size() - 100)}})), HasSubstr("truncated"));
    EXPECT_EQ(Try(Saved({{tar, stored}, {"", Compress("", filter)}})), "ok") << filter;
  }
}

TEST_F(UnpackImageTest, ALayerMayLackItsEndMarkerButNoContent) {
  const std::string unpadded = Tar({{"file", "12345"}}).substr(0, 512 + 5);
  ASSERT_EQ(Try(Saved({{unpadded, unpadded}})), "ok");
  EXPECT_EQ(temp.Read("target/root/file"), "12345");
  const std::string cut = unpadded.substr(0, 512 + 4);
  EXPECT_THAT(Try(Saved({{cut, cut}})), HasSubstr("truncated"));
}

TEST_F(UnpackImageTest, RefusesALayerThatIsNotTheConfigurations) {
  EXPECT_THAT(Try(Saved({{Tar({{"file", "1"}}), Tar({{"file", "2"}})}})),
              HasSubstr("wrong digest"));
}

TEST_F(UnpackImageTest, AWhiteoutSparesItsOwnLayer) {
  const Blob lower = Plain({{"d/old", ""}, {"d/sub/old", ""}, {"e/old", ""}, {"f", ""}});
  ASSERT_EQ(Try(Saved({lower, Plain({{"d/sub/new", ""},
                                     {"d/.wh..wh..opq", ""},
                                     {"e/new", ""},
                                     {".wh.e", ""},
                                     {".wh.f", ""},
                                     {"absent/.wh.x", ""}})})),
            "ok");
  EXPECT_THAT(Names(), ElementsAre("d", "e"));
  EXPECT_THAT(Names("d"), ElementsAre("sub"));
  EXPECT_THAT(Names("d/sub"), ElementsAre("new"));
  EXPECT_THAT(Names("e"), ElementsAre("new"));
}

TEST_F(UnpackImageTest, WhiteoutsOfAFolderThatBecameALinkSpareItsTarget) {
  const Blob lower = Plain({Folder("bin"), {"bin/ls", ""}, {"usr/ls", ""}});
  const TarMember link{"bin", "usr", '2'};
  ASSERT_EQ(Try(Saved({lower, Plain({link, {"bin/.wh.ls", ""}})})), "ok");
  EXPECT_THAT(Names("usr"), ElementsAre("ls"));
  ASSERT_EQ(Try(Saved({lower, Plain({link}), Plain({{"bin/.wh.ls", ""}})})), "ok");
  EXPECT_THAT(Names("usr"), ElementsAre());
}

TEST_F(UnpackImageTest, RemovingAFolderForgetsOnlyItsOwnModes) {
  ASSERT_EQ(Try(Saved({Plain({Folder("a"), Folder("a/b"), Folder("a.b"), Folder("a0")}),
                       Plain({{"a", "now a file"}})})),
            "ok");
  for (const char* kept : {"target/root/a.b", "target/root/a0"}) {
    EXPECT_EQ(Must(temp.dir().StatEntry(kept)).st_mode & ALLPERMS, 0755U);
  }
}

TEST_F(UnpackImageTest, AWhiteoutMustNameAnEntry) {
  for (const char* name : {"d/.wh.", "d/.wh..", ".wh..."}) {
    EXPECT_THAT(Try(Saved({Plain({{"d/f", ""}}), Plain({{name, ""}})})),
                HasSubstr("names no entry"));
  }
}

TEST_F(UnpackImageTest, LayersShareOneBudget) {
  const std::string tar = Tar({{"zeros", std::string(700'000, '\0')}});
  const Blob layer{tar, Compress(tar, "gzip")};
  EXPECT_EQ(Try(Saved({layer})), "ok");
  EXPECT_THAT(Try(Saved({layer, layer})), HasSubstr("expansion limit"));

  const std::string padded = Tar({{"file", ""}}) + std::string(3 * kMiB, '\0');
  const Blob padding{padded, Compress(padded, "gzip")};
  EXPECT_EQ(Try(Saved({padding})), "ok");
  EXPECT_THAT(Try(Saved({padding, padding})), HasSubstr("expansion limit"));
}

TEST_F(UnpackImageTest, HardLinksTakeNoRoom) {
  std::vector<TarMember> members{{"box", std::string(500'000, 'x')}};
  for (char name = 'a'; name <= 'z'; ++name) members.push_back({{name}, "box", '1'});
  EXPECT_EQ(Try(Saved({Plain(members)})), "ok");
}

}  // namespace
}  // namespace bulkhead::helper
