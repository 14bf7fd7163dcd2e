// Indexes, manifests and configurations, in OCI's and Docker's forms. All are untrusted. Every
// digest that these functions give is well-formed, and none has been checked against content.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "oci/image_config.h"

namespace bulkhead::oci {

constexpr size_t kMaxDocumentBytes = 4 * kMiB;
constexpr size_t kMaxLayers = 512;

struct Descriptor {
  std::string digest;
  uint64_t size = 0;
  // These two are for an index's entries, and may be empty.
  std::string platform;  // OS/ARCHITECTURE[/VARIANT]
  std::vector<std::string> names;
};

struct Manifest {
  bool is_index = false;
  std::vector<Descriptor> entries;  // Of an index, without signatures and the like.
  Descriptor config;
  std::vector<Descriptor> layers;
};

Result<Manifest> ParseManifest(std::string_view text);

// Such as "linux/amd64".
std::string_view HostPlatform();

// Of an archive's images, keeps those that `ref` names. Without a `ref`, several differently named
// ones are kInvalid unless `name` or its tag picks one.
Result<std::vector<Descriptor>> ChooseByName(std::vector<Descriptor> entries, std::string_view ref,
                                             std::string_view name);

// The first entry for `platform`, or else the only one that names no platform.
Result<Descriptor> ChoosePlatform(const std::vector<Descriptor>& entries,
                                  std::string_view platform);

// Gives a document's text, once it has matched its digest.
using FetchDocument = std::function<Result<std::string>(const Descriptor&)>;

struct Image {
  Descriptor descriptor;
  std::string text;
  Manifest manifest;
};

// Follows indexes from `start` to the manifest for this machine.
Result<Image> FindImage(Descriptor start, const FetchDocument& fetch);

struct Configuration {
  ImageConfig config;
  std::vector<std::string> diff_ids;  // The digest of each layer, uncompressed.
};

// Refuses one that is for another platform, or for another number of layers.
Result<Configuration> ParseConfiguration(std::string_view text, size_t layer_count);

// One image in the manifest.json of `docker save`. Both are paths in the archive.
struct SavedImage {
  std::string config;
  std::vector<std::string> layers;
};

// `ref` and `name` choose as in ChooseByName.
Result<SavedImage> ParseSavedManifest(std::string_view text, std::string_view ref,
                                      std::string_view name);

}  // namespace bulkhead::oci
