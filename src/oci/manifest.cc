#include "oci/manifest.h"

#include <algorithm>
#include <set>

#include "base/escape.h"
#include "oci/members.h"
#include "oci/reference.h"

namespace bulkhead::oci {
namespace {

constexpr size_t kMaxIndexDepth = 4;
constexpr size_t kMostListed = 12;
// So that no sum of sizes wraps.
constexpr uint64_t kMaxBlobBytes = 1024 * kTiB;

std::string Listed(const std::set<std::string>& words) {
  std::string listed;
  size_t count = 0;
  for (const std::string& word : words) {
    if (++count > kMostListed) return listed + " and more";
    listed += (listed.empty() ? "" : ", ") + Quoted(word);
  }
  return listed.empty() ? "none" : listed;
}

Result<json::value> ParseDocument(std::string_view text) {
  if (text.size() > kMaxDocumentBytes) {
    return Fail(Code::kTooLarge, "it is over the limit of {}", FormatSize(kMaxDocumentBytes));
  }
  return ParseJson(text);
}

std::string PlatformOf(const json::value& object) {
  const std::string os = TextMember(object, "os");
  const std::string architecture = TextMember(object, "architecture");
  const std::string variant = TextMember(object, "variant");
  if (os.empty() || architecture.empty()) return "";
  // These are what every processor of the architecture has.
  const bool baseline = variant.empty() || (architecture == "amd64" && variant == "v1") ||
                        (architecture == "arm64" && variant == "v8");
  return fmt::format("{}/{}{}", os, architecture, baseline ? "" : "/" + variant);
}

bool IsVariantOf(std::string_view platform, std::string_view wanted) {
  return platform == wanted || platform.starts_with(fmt::format("{}/", wanted));
}

Result<Descriptor> ParseDescriptor(const json::value& value) {
  Descriptor descriptor{.digest = TextMember(value, "digest"),
                        .platform = PlatformOf(Member(value, "platform"))};
  if (!IsDigest(descriptor.digest)) {
    return Fail(Code::kInvalid, "the digest {} is not sha256: and 64 hex digits",
                Quoted(descriptor.digest));
  }
  const int64_t* size = Member(value, "size").if_int64();
  if (!size || *size < 0 || static_cast<uint64_t>(*size) > kMaxBlobBytes) {
    return Fail(Code::kInvalid, "{} has no valid size", descriptor.digest);
  }
  descriptor.size = static_cast<uint64_t>(*size);
  for (const char* key : {"io.containerd.image.name", "org.opencontainers.image.ref.name"}) {
    std::string name = TextMember(Member(value, "annotations"), key);
    if (!name.empty()) descriptor.names.push_back(std::move(name));
  }
  return descriptor;
}

// A signature, an attestation or a bill of materials.
bool IsAttachment(const json::value& entry) {
  const json::value& annotations = Member(entry, "annotations");
  const std::string artifact = TextMember(entry, "artifactType");
  return TextMember(Member(entry, "platform"), "os") == "unknown" ||
         Member(annotations, "io.containerd.manifest.subject").is_string() ||
         (!artifact.empty() && !artifact.contains(".image."));
}

Result<Descriptor> ParseLayer(const json::value& layer) {
  const std::string type = TextMember(layer, "mediaType");
  if (type.ends_with("+encrypted")) return Fail(Code::kInvalid, "its layers are encrypted");
  if (!type.empty() && !type.contains(".image.layer.") && !type.contains(".image.rootfs.")) {
    return Fail(Code::kInvalid, "it is not a container image: it has a layer of the type {}",
                Quoted(type));
  }
  return ParseDescriptor(layer);
}

Result<> CheckLayerCount(size_t count) {
  if (count == 0) return Fail(Code::kInvalid, "the image has no layers");
  if (count <= kMaxLayers) return {};
  return Fail(Code::kTooLarge, "the image is over the limit of {} layers", kMaxLayers);
}

Result<Manifest> ReadManifest(std::string_view text) {
  ASSIGN_OR_RETURN(const json::value document, ParseDocument(text));
  if (Member(document, "schemaVersion") == 1) {
    return Fail(Code::kInvalid, "it has Docker's obsolete schema 1; push the image again");
  }
  const json::array* entries = Member(document, "manifests").if_array();
  const json::array* layers = Member(document, "layers").if_array();
  // One digest must not mean one thing to us and another to whoever examined the image.
  if ((entries != nullptr) == (layers != nullptr)) {
    return Fail(Code::kInvalid, "it must list either manifests or layers");
  }
  Manifest manifest{.is_index = entries != nullptr};
  if (entries) {
    for (const json::value& entry : *entries) {
      if (IsAttachment(entry)) continue;
      ASSIGN_OR_RETURN(manifest.entries.emplace_back(), ParseDescriptor(entry));
    }
    return manifest;
  }
  RETURN_IF_ERROR(CheckLayerCount(layers->size()));
  for (const json::value& layer : *layers) {
    ASSIGN_OR_RETURN(manifest.layers.emplace_back(), ParseLayer(layer));
  }
  ASSIGN_OR_RETURN(manifest.config, ParseDescriptor(Member(document, "config")));
  return manifest;
}

// `wanted` is a name in any spelling, or only its tag.
bool HasName(const Descriptor& entry, std::string_view wanted) {
  const Result<Reference> full = ParseReference(wanted);
  return !wanted.empty() && std::ranges::any_of(entry.names, [&](const std::string& name) {
    const Result<Reference> own = ParseReference(name);
    return name == wanted || name.ends_with(fmt::format(":{}", wanted)) ||
           (own && full && *own == *full);
  });
}

Result<Configuration> ReadConfiguration(std::string_view text, size_t layer_count) {
  ASSIGN_OR_RETURN(const json::value document, ParseDocument(text));
  Configuration configuration;
  ASSIGN_OR_RETURN(configuration.diff_ids, ListMember(Member(document, "rootfs"), "diff_ids"));
  if (configuration.diff_ids.size() != layer_count) {
    return Fail(Code::kInvalid, "it lists {} layers, and the manifest {}",
                configuration.diff_ids.size(), layer_count);
  }
  if (!std::ranges::all_of(configuration.diff_ids, IsDigest)) {
    return Fail(Code::kInvalid, "a layer's digest is not sha256: and 64 hex digits");
  }
  const std::string platform = PlatformOf(document);
  if (!platform.empty() && !IsVariantOf(platform, HostPlatform())) {
    return Fail(Code::kInvalid, "it is for the platform {}, and this machine is {}",
                Quoted(platform), HostPlatform());
  }
  ASSIGN_OR_RETURN(configuration.config, ParseImageConfig(Member(document, "config")));
  return configuration;
}

// Of several images for this platform, the first would be only a guess.
Result<std::vector<Descriptor>> RefuseTwins(std::vector<Descriptor> entries) {
  std::set<std::string> digests;
  for (const Descriptor& entry : entries) {
    if (entry.platform == HostPlatform()) digests.insert(entry.digest);
  }
  if (digests.size() <= 1) return entries;
  return Fail(Code::kInvalid, "the archive has several images; choose with --ref from {}",
              Listed(digests));
}

}  // namespace

Result<Manifest> ParseManifest(std::string_view text) {
  Result<Manifest> manifest = ReadManifest(text);
  if (!manifest) return Within("cannot use the manifest", manifest.error());
  return manifest;
}

std::string_view HostPlatform() {
#if defined(__x86_64__)
  return "linux/amd64";
#elif defined(__aarch64__)
  return "linux/arm64";
#else
#error "Name this architecture as OCI does."
#endif
}

Result<std::vector<Descriptor>> ChooseByName(std::vector<Descriptor> entries, std::string_view ref,
                                             std::string_view name) {
  std::set<std::string> names;
  std::set<std::string> digests;
  for (const Descriptor& entry : entries) {
    if (!entry.names.empty()) names.insert(entry.names.front());
    digests.insert(entry.digest);
  }
  if (ref.empty() && (names.size() <= 1 || digests.size() == 1))
    return RefuseTwins(std::move(entries));
  const std::string_view tag = name.substr(name.rfind(':') + 1);
  for (const std::string_view wanted : {ref.empty() ? name : ref, ref.empty() ? tag : ref}) {
    const auto is_other = [&](const Descriptor& entry) {
      return entry.digest != wanted && !HasName(entry, wanted);
    };
    if (std::ranges::all_of(entries, is_other)) continue;
    std::erase_if(entries, is_other);
    return RefuseTwins(std::move(entries));
  }
  if (ref.empty()) {
    return Fail(Code::kInvalid, "the archive has several images; choose with --ref from {}",
                Listed(names));
  }
  return Fail(Code::kInvalid, "the archive has no image {}; its names are {}", Quoted(ref),
              Listed(names));
}

Result<Descriptor> ChoosePlatform(const std::vector<Descriptor>& entries,
                                  std::string_view platform) {
  auto found = std::ranges::find(entries, platform, &Descriptor::platform);
  if (found != entries.end()) return *found;
  found = std::ranges::find_if(
      entries, [&](const Descriptor& entry) { return IsVariantOf(entry.platform, platform); });
  if (found != entries.end()) return *found;

  std::set<std::string> platforms;
  std::set<std::string> unlabelled;
  for (const Descriptor& entry : entries) {
    if (entry.platform.empty()) {
      unlabelled.insert(entry.digest);
    } else {
      platforms.insert(entry.platform);
    }
  }
  if (unlabelled.size() == 1) return *std::ranges::find(entries, "", &Descriptor::platform);
  if (unlabelled.empty()) {
    return Fail(Code::kInvalid, "the image is not made for the platform {}; it has {}", platform,
                Listed(platforms));
  }
  return Fail(Code::kInvalid, "there are several images with no platform; name one of {}",
              Listed(unlabelled));
}

Result<Image> FindImage(Descriptor start, const FetchDocument& fetch) {
  Image image{.descriptor = std::move(start)};
  for (size_t depth = 0; depth <= kMaxIndexDepth; ++depth) {
    ASSIGN_OR_RETURN(image.text, fetch(image.descriptor));
    ASSIGN_OR_RETURN(image.manifest, ParseManifest(image.text));
    if (!image.manifest.is_index) return image;
    ASSIGN_OR_RETURN(image.descriptor, ChoosePlatform(image.manifest.entries, HostPlatform()));
  }
  return Fail(Code::kTooLarge, "the image's indexes are nested over {} deep", kMaxIndexDepth);
}

Result<Configuration> ParseConfiguration(std::string_view text, size_t layer_count) {
  Result<Configuration> configuration = ReadConfiguration(text, layer_count);
  if (!configuration) return Within("cannot use the image's configuration", configuration.error());
  return configuration;
}

Result<SavedImage> ParseSavedManifest(std::string_view text, std::string_view ref,
                                      std::string_view name) {
  const Result<json::value> document = ParseDocument(text);
  if (!document) return Within("cannot use manifest.json", document.error());
  const json::array* images = document->if_array();
  if (!images || images->empty()) return Fail(Code::kInvalid, "manifest.json lists no images");
  // The path of its configuration tells each apart, as a digest would.
  std::vector<Descriptor> entries;
  for (const json::value& image : *images) {
    Descriptor& entry = entries.emplace_back(TextMember(image, "Config"));
    ASSIGN_OR_RETURN(entry.names, ListMember(image, "RepoTags"));
    if (entry.names.empty()) entry.names.push_back(entry.digest);
  }
  ASSIGN_OR_RETURN(entries, ChooseByName(std::move(entries), ref, name));
  ASSIGN_OR_RETURN(const Descriptor chosen, ChoosePlatform(entries, HostPlatform()));
  const json::value& image = *std::ranges::find(
      *images, chosen.digest, [](const json::value& each) { return TextMember(each, "Config"); });
  SavedImage saved{.config = chosen.digest};
  ASSIGN_OR_RETURN(saved.layers, ListMember(image, "Layers"));
  RETURN_IF_ERROR(CheckLayerCount(saved.layers.size()));
  return saved;
}

}  // namespace bulkhead::oci
