// Everything that a registry or an archive says about an image, and the references that name one.
#include <array>

#include "oci/challenge.h"
#include "oci/credentials.h"
#include "oci/manifest.h"
#include "oci/reference.h"

namespace bulkhead::oci {
namespace {

// Mutation alone would never arrive at a digest, so the input fills the ~ of a valid document.
constexpr std::array<std::string_view, 9> kFrames{
    "~",
    "a.b:1/c~",
    "a~@#",
    R"({"config":{"digest":"#","size":1},"layers":[{"digest":"#","size":1~}]})",
    R"({"manifests":[{"digest":"#","size":1,"platform":{"os":"linux","architecture":"~"}},
        {"digest":"#","size":1,"annotations":{"org.opencontainers.image.ref.name":"~"}}]})",
    R"({"rootfs":{"diff_ids":["#"]},"config":{"Env":["~"],"Cmd":["~"],"WorkingDir":"~"}})",
    R"([{"Config":"a","RepoTags":["~"],"Layers":["l"]},{"Config":"~","Layers":["l"]}])",
    R"({"auths":{"a.b":{"auth":"~"},"~":{}}})",
    "Bearer realm=~",
};

std::string Fill(std::string_view frame, std::string_view input) {
  std::string text;
  for (const char c : frame) {
    if (c == '~') {
      text += input;
    } else {
      text += c == '#' ? "sha256:" + std::string(64, 'f') : std::string(1, c);
    }
  }
  return text;
}

void TryReference(std::string_view text) {
  const Result<Reference> reference = ParseReference(text);
  if (!reference) return;
  const std::string full = reference->Text();
  // It becomes part of a URL.
  CHECK(full.find_first_of("?#%\\ \r\n") == std::string::npos && !full.contains("/../"));
  const Result<Reference> again = ParseReference(full);
  CHECK(again && *again == *reference);
}

void TryDocuments(std::string_view text, std::string_view name) {
  if (const Result<Manifest> manifest = ParseManifest(text)) {
    for (const Descriptor& layer : manifest->layers) CHECK(IsDigest(layer.digest));
    const auto named = ChooseByName(manifest->entries, "", name);
    const auto chosen = ChoosePlatform(named.value_or(manifest->entries), HostPlatform());
    CHECK(!chosen || IsDigest(chosen->digest));
  }
  if (const Result<Configuration> parsed = ParseConfiguration(text, 1)) {
    const auto stored = ParseDescription(ToText({parsed->diff_ids.front(), parsed->config}));
    CHECK(stored && stored->config == parsed->config);
  }
  std::ignore = ParseSavedManifest(text, "", name);
  std::ignore = ParseDockerConfig(text, "a.b");
}

}  // namespace
}  // namespace bulkhead::oci

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {  // NOLINT
  using namespace bulkhead::oci;
  if (size == 0) return 0;
  const std::string_view input(reinterpret_cast<const char*>(data) + 1, size - 1);
  const std::string text = Fill(kFrames[data[0] % kFrames.size()], input);
  if (text.starts_with('{') || text.starts_with("[{")) {
    TryDocuments(text, input);
  } else {
    TryReference(text);
    ParseChallenges(text);
  }
  return 0;
}
