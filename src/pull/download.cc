#include "pull/download.h"

#include <algorithm>
#include <future>
#include <mutex>

#include "oci/digest.h"
#include "pull/layout_file.h"
#include "wire/packets.h"
#include "wire/pull_protocol.h"

namespace bulkhead::pull {
namespace {

using namespace std::chrono_literals;

constexpr size_t kParallelLayers = 3;
constexpr auto kReportInterval = 100ms;

struct Layer {
  oci::Descriptor blob;
  uint64_t offset = 0;  // In the file.
};

Result<> Tell(const Fd& control, const wire::PullEvent& event) {
  return wire::Send(control.get(), event);
}

Result<oci::Image> FindImage(Registry& registry, const oci::Reference& reference) {
  ASSIGN_OR_RETURN(const std::string top,
                   registry.GetManifest(reference.tag.empty() ? reference.digest : reference.tag));
  const oci::Descriptor start{oci::DigestOf(top), top.size()};
  return oci::FindImage(start, [&](const oci::Descriptor& wanted) -> Result<std::string> {
    if (wanted.digest == start.digest) return top;
    return registry.GetManifest(wanted.digest);
  });
}

// An image may use a layer several times.
std::vector<Layer> DistinctLayers(const oci::Manifest& manifest) {
  std::vector<Layer> layers;
  for (const oci::Descriptor& blob : manifest.layers) {
    const auto is_it = [&](const Layer& layer) { return layer.blob.digest == blob.digest; };
    if (std::ranges::none_of(layers, is_it)) layers.push_back({blob});
  }
  return layers;
}

Result<> LayOut(const oci::Image& image, std::string_view configuration, std::vector<Layer>& layers,
                LayoutFile& layout) {
  RETURN_IF_ERROR(layout.Add("oci-layout", R"({"imageLayoutVersion":"1.0.0"})"));
  RETURN_IF_ERROR(
      layout.Add("index.json",
                 fmt::format(R"({{"schemaVersion":2,"manifests":[{{"digest":"{}","size":{}}}]}})",
                             image.descriptor.digest, image.descriptor.size)));
  RETURN_IF_ERROR(layout.Add(BlobName(image.descriptor.digest), image.text));
  RETURN_IF_ERROR(layout.Add(BlobName(image.manifest.config.digest), configuration));
  for (Layer& layer : layers) {
    ASSIGN_OR_RETURN(layer.offset, layout.Reserve(BlobName(layer.blob.digest), layer.blob.size));
  }
  return layout.Finish();
}

// Fetches layers on several threads. The first failure stops them all.
class Fetchers {
 public:
  Fetchers(const std::vector<Layer>& layers, const LayoutFile& layout, Network& network)
      : layers_(layers), layout_(layout), network_(network) {}

  Result<> Run(const Registry& registry, const Fd& control) {
    std::vector<std::future<void>> threads(std::min(kParallelLayers, layers_.size()));
    for (auto& thread : threads) thread = std::async(std::launch::async, [&] { Work(registry); });
    for (const auto& thread : threads) {
      do {
        Note(Tell(control, wire::PullProgress{bytes_}));
      } while (thread.wait_for(kReportInterval) != std::future_status::ready);
    }
    return outcome_;
  }

 private:
  void Work(const Registry& shared) {
    Registry registry(shared);
    for (size_t index = next_++; index < layers_.size() && !network_.stopping; index = next_++) {
      const Layer& layer = layers_[index];
      uint64_t counted = 0;
      Note(registry.GetLayer(layer.blob, [&](uint64_t offset, std::string_view piece) {
        const uint64_t end = std::max(counted, offset + piece.size());
        bytes_ += end - std::exchange(counted, end);
        return layout_.WriteAt(layer.offset + offset, piece);
      }));
    }
  }

  void Note(Result<> result) {
    const std::lock_guard lock(mutex_);
    if (result || !outcome_) return;
    outcome_ = std::move(result);
    network_.stopping = true;
  }

  const std::vector<Layer>& layers_;
  const LayoutFile& layout_;
  Network& network_;
  std::atomic<size_t> next_ = 0;
  std::atomic<uint64_t> bytes_ = 0;
  std::mutex mutex_;
  Result<> outcome_;
};

}  // namespace

Result<> Download(const Registry::Access& access, Network& network, const Fd& control,
                  const Fd& file) {
  Registry registry(access, network);
  RETURN_IF_ERROR(registry.Connect());
  ASSIGN_OR_RETURN(const oci::Image image, FindImage(registry, access.reference));
  std::vector<Layer> layers = DistinctLayers(image.manifest);
  wire::PullFound found{image.descriptor.digest};
  for (const Layer& layer : layers) found.total_bytes += layer.blob.size;
  RETURN_IF_ERROR(Tell(control, found));
  ASSIGN_OR_RETURN(const auto answer, wire::Receive<wire::PullProceed>(control.get()));
  if (!answer || !answer->message.proceed) return {};

  // An image for another platform is refused before its layers are fetched.
  ASSIGN_OR_RETURN(const std::string configuration,
                   registry.GetConfiguration(image.manifest.config));
  RETURN_IF_ERROR(oci::ParseConfiguration(configuration, image.manifest.layers.size()));
  LayoutFile layout(file);
  RETURN_IF_ERROR(LayOut(image, configuration, layers, layout));
  return Fetchers(layers, layout, network).Run(registry, control);
}

}  // namespace bulkhead::pull
