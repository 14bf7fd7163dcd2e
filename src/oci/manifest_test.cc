#include "oci/manifest.h"

#include <gmock/gmock.h>

#include "base/testing.h"

namespace bulkhead::oci {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Pair;

std::string Digest(char digit) { return "sha256:" + std::string(64, digit); }

std::string Entry(char digit, std::string_view more = "") {
  return fmt::format(R"({{"digest": "{}", "size": 1{}}})", Digest(digit), more);
}

std::string WithLayers(const std::string& layers) {
  return fmt::format(R"({{"config": {}, "layers": [{}]}})", Entry('c'), layers);
}

std::string WithConfig(std::string_view more) {
  return fmt::format(R"({{"rootfs": {{"diff_ids": ["{}"]}}, {}}})", Digest('1'), more);
}

TEST(ManifestTest, RefusesWhatIsNotAnImage) {
  EXPECT_EQ(Must(ParseManifest(WithLayers(Entry('1')))).layers.at(0).digest, Digest('1'));
  const std::pair<std::string, const char*> cases[] = {
      {R"({"schemaVersion": 1})", "schema 1"},
      {R"({"manifests": [], "layers": []})", "either"},
      {WithLayers(""), "no layers"},
      {WithLayers(R"({"digest": "sha256:../x", "size": 1})"), "hex digits"},
      {WithLayers(Entry('1', R"(, "size": -1)")), "size"},
      {WithLayers(Entry('1', R"(, "mediaType": "application/wasm")")), "not a container image"},
      {WithLayers(Entry('1', R"(, "mediaType": "a.image.layer.v1.tar+encrypted")")), "encrypted"},
      {std::string(kMaxDocumentBytes + 1, ' '), "limit"},
  };
  for (const auto& [text, words] : cases)
    EXPECT_THAT(ErrorOf(ParseManifest(text)), HasSubstr(words));
}

TEST(ManifestTest, BoundsTheLayers) {
  std::string layers = Entry('1');
  for (size_t count = 1; count < kMaxLayers; ++count) layers += "," + Entry('1');
  EXPECT_TRUE(ParseManifest(WithLayers(layers)));
  EXPECT_THAT(ErrorOf(ParseManifest(WithLayers(layers + "," + Entry('1')))), HasSubstr("512"));
}

TEST(ManifestTest, ChoosesThePlatformThatEveryProcessorRuns) {
  const auto on = [](char digit, const char* os, const char* architecture, const char* variant) {
    return Entry(digit,
                 fmt::format(R"(, "platform": {{"os":"{}", "architecture":"{}", "variant":"{}"}})",
                             os, architecture, variant));
  };
  const Manifest index = Must(ParseManifest(
      fmt::format(R"({{"manifests": [{}, {}, {}, {}, {}]}})", on('0', "unknown", "unknown", ""),
                  on('1', "windows", "amd64", ""), on('2', "linux", "amd64", "v3"),
                  on('3', "linux", "amd64", ""), on('4', "linux", "arm64", "v8"))));
  EXPECT_EQ(Must(ChoosePlatform(index.entries, "linux/amd64")).digest, Digest('3'));
  EXPECT_EQ(Must(ChoosePlatform(index.entries, "linux/arm64")).digest, Digest('4'));
  EXPECT_THAT(ErrorOf(ChoosePlatform(index.entries, "linux/arm")),
              HasSubstr("it has 'linux/amd64', 'linux/amd64/v3', 'linux/arm64', 'windows/amd64'"));
}

TEST(ManifestTest, AnIndexThatNeverEndsIsRefused) {
  const auto fetch = [](const Descriptor&) -> Result<std::string> {
    return fmt::format(R"({{"manifests": [{}]}})", Entry('1'));
  };
  EXPECT_THAT(ErrorOf(FindImage({}, fetch)), HasSubstr("nested"));
}

TEST(ManifestTest, SeveralImagesNeedAName) {
  const std::vector<Descriptor> two{{.digest = "A", .names = {"docker.io/library/app:one"}},
                                    {.digest = "B", .names = {"two"}}};
  const auto chosen = [&](std::string_view ref, std::string_view name) {
    const Result<std::vector<Descriptor>> kept = ChooseByName(two, ref, name);
    return kept && kept->size() == 1 ? kept->front().digest : ErrorOf(kept);
  };
  EXPECT_EQ(chosen("one", "x:two"), "A");
  EXPECT_EQ(chosen("app:one", "x"), "A");
  EXPECT_EQ(chosen("", "x:two"), "B");
  EXPECT_THAT(chosen("", "x"), HasSubstr("--ref"));
  EXPECT_THAT(chosen("three", "two"), HasSubstr("no image 'three'"));
}

TEST(ConfigurationTest, SurvivesBeingStored) {
  const ImageConfig config = Must(ParseConfiguration(WithConfig(R"("config": {
      "Env": ["A=1", "bare", "A=2=3", "B="], "WorkingDir": "app", "User": "me",
      "Entrypoint": [""], "Cmd": ["a", ""]})"),
                                                     1))
                                 .config;
  EXPECT_THAT(config.env, ElementsAre(Pair("A", "2=3"), Pair("B", "")));
  EXPECT_EQ(config.workdir, "/app");
  EXPECT_THAT(config.entrypoint, ElementsAre());
  EXPECT_THAT(config.cmd, ElementsAre("a", ""));
  EXPECT_EQ(Must(ParseDescription(ToText({Digest('1'), config}))).config, config);
}

TEST(ConfigurationTest, RefusesWhatNoJobCouldRunWith) {
  EXPECT_TRUE(ParseConfiguration(WithConfig(R"("config": null)"), 1));
  EXPECT_THAT(ErrorOf(ParseConfiguration(WithConfig(R"("config": null)"), 2)),
              HasSubstr("lists 1 layers"));
  const std::pair<const char*, const char*> cases[] = {
      {R"("os": "plan9", "architecture": "386")", "'plan9/386'"},
      {R"("config": {"Env": ["A=\u0000"]})", "NUL"},
      {R"("config": {"Cmd": "ls"})", "Cmd"},
      {R"("config": {"User": 0})", "User"},
  };
  for (const auto& [text, words] : cases) {
    EXPECT_THAT(ErrorOf(ParseConfiguration(WithConfig(text), 1)), HasSubstr(words));
  }
}

}  // namespace
}  // namespace bulkhead::oci
