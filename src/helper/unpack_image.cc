#include "helper/unpack_image.h"

#include "base/escape.h"
#include "helper/layer_stream.h"
#include "helper/layer_writer.h"
#include "helper/unpack.h"
#include "oci/manifest.h"

namespace bulkhead::helper {
namespace {

struct Layer {
  std::string path;
  std::string digest;            // Of the stored bytes. A Docker archive may not give it.
  std::optional<uint64_t> size;  // Nor this.
};

struct Plan {
  std::string digest;
  std::vector<Layer> layers;
  oci::Configuration configuration;
};

std::string BlobPath(const std::string& digest) {
  return "blobs/sha256/" + digest.substr(digest.find(':') + 1);
}

Result<std::string> ReadBlob(const ImageFiles& files, const oci::Descriptor& blob,
                             std::string_view subject) {
  ASSIGN_OR_RETURN(std::string text, files.Read(BlobPath(blob.digest)));
  RETURN_IF_ERROR(oci::CheckDigest(subject, oci::DigestOf(text), blob.digest));
  return text;
}

Result<Plan> PlanLayout(const ImageFiles& files, const wire::UnpackRequest& request) {
  ASSIGN_OR_RETURN(const std::string index_text, files.Read("index.json"));
  ASSIGN_OR_RETURN(oci::Manifest index, oci::ParseManifest(index_text));
  if (index.entries.empty()) return Fail(Code::kInvalid, "index.json lists no images");
  ASSIGN_OR_RETURN(const auto named,
                   oci::ChooseByName(std::move(index.entries), request.ref, request.name));
  ASSIGN_OR_RETURN(oci::Descriptor start, oci::ChoosePlatform(named, oci::HostPlatform()));
  ASSIGN_OR_RETURN(const oci::Image image,
                   oci::FindImage(std::move(start), [&](const oci::Descriptor& blob) {
                     return ReadBlob(files, blob, "the manifest");
                   }));
  Plan plan{image.descriptor.digest};
  for (const oci::Descriptor& blob : image.manifest.layers) {
    plan.layers.push_back({BlobPath(blob.digest), blob.digest, blob.size});
  }
  ASSIGN_OR_RETURN(const std::string text,
                   ReadBlob(files, image.manifest.config, "the configuration"));
  ASSIGN_OR_RETURN(plan.configuration, oci::ParseConfiguration(text, plan.layers.size()));
  return plan;
}

// The digest that a file of a Docker archive is named after, or "".
std::string DigestInName(std::string_view path) {
  path.remove_prefix(path.find_last_of("/:") + 1);
  std::string digest = fmt::format("sha256:{}", path.substr(0, path.find('.')));
  return IsDigest(digest) ? std::move(digest) : "";
}

// It has no manifest, so it goes by its configuration's digest, which covers every layer's.
Result<Plan> PlanDockerArchive(const ImageFiles& files, const wire::UnpackRequest& request) {
  ASSIGN_OR_RETURN(const std::string manifest, files.Read("manifest.json"));
  ASSIGN_OR_RETURN(const oci::SavedImage saved,
                   oci::ParseSavedManifest(manifest, request.ref, request.name));
  ASSIGN_OR_RETURN(const std::string text, files.Read(saved.config));
  Plan plan{oci::DigestOf(text)};
  if (const std::string claimed = DigestInName(saved.config); !claimed.empty()) {
    RETURN_IF_ERROR(oci::CheckDigest("the configuration", plan.digest, claimed));
  }
  for (const std::string& path : saved.layers) {
    plan.layers.push_back({path, path.starts_with("blobs/") ? DigestInName(path) : ""});
  }
  ASSIGN_OR_RETURN(plan.configuration, oci::ParseConfiguration(text, plan.layers.size()));
  return plan;
}

bool IsLayout(const ImageFiles& files) {
  return files.Open("oci-layout") && files.Open("index.json");
}

bool IsLayered(const ImageFiles& files) {
  return IsLayout(files) || files.Read("manifest.json").value_or("").contains("\"Layers\"");
}

// Gives the digest of the tar.
Result<std::string> WriteEntries(BlobReader& blob, LayerWriter& writer, Budget& budget) {
  ASSIGN_OR_RETURN(std::unique_ptr<LayerStream> owned, LayerStream::Open(blob));
  LayerStream& stream = *owned;
  ArchiveReader reader;
  RETURN_IF_ERROR(reader.Open(std::move(owned), budget));
  writer.BeginLayer();
  while (true) {
    ASSIGN_OR_RETURN(const std::optional<Entry> entry, reader.NextEntry());
    if (!entry) break;
    Result<> added = writer.Add(*entry, reader);
    // The stream's closing zeros must not pass for a part of a header or a file.
    if (added && reader.least_tar_bytes() > stream.size() && stream.ended()) {
      added = Fail(Code::kInvalid, "the layer is truncated");
    }
    if (!added) return Within("cannot unpack " + Quoted(entry->name), added.error());
  }
  budget.EndStream(stream.size());
  return stream.FinalDigest();
}

Result<> ApplyLayer(const ImageFiles& files, const Layer& layer, const std::string& diff_id,
                    LayerWriter& writer, Budget& budget) {
  ASSIGN_OR_RETURN(Extent extent, files.Open(layer.path));
  if (layer.size && extent.size != *layer.size) {
    return Fail(Code::kInvalid, "it is {}: it has {} bytes instead of {}",
                extent.size < *layer.size ? "truncated" : "too long", extent.size, *layer.size);
  }
  BlobReader blob(std::move(extent));
  const Result<std::string> written = WriteEntries(blob, writer, budget);
  // Even after a failure, which a wrong digest would explain best.
  if (!layer.digest.empty()) {
    ASSIGN_OR_RETURN(const std::string digest, blob.FinalDigest());
    RETURN_IF_ERROR(oci::CheckDigest("it", digest, layer.digest));
  }
  if (!written) return Failure(written.error());
  return oci::CheckDigest("its content", *written, diff_id);
}

Result<> UnpackLayers(const ImageFiles& files, uint64_t archive_bytes, const Dir& target,
                      const wire::UnpackRequest& request) {
  ASSIGN_OR_RETURN(
      Plan plan, IsLayout(files) ? PlanLayout(files, request) : PlanDockerArchive(files, request));
  ASSIGN_OR_RETURN(const Dir root, target.MakeDirs(wire::kLayeredRoot));
  Budget budget(request.limits, archive_bytes);
  LayerWriter writer(root, budget);
  for (size_t index = 0; index < plan.layers.size(); ++index) {
    const Result<> applied =
        ApplyLayer(files, plan.layers[index], plan.configuration.diff_ids[index], writer, budget);
    if (!applied) {
      return Within(fmt::format("layer {} of {}", index + 1, plan.layers.size()), applied.error());
    }
  }
  RETURN_IF_ERROR(writer.Finish());
  return target.WriteFile(wire::kImageDescription,
                          oci::ToText({plan.digest, std::move(plan.configuration.config)}));
}

}  // namespace

Result<> UnpackImage(const Fd& archive_file, const Dir& target,
                     const wire::UnpackRequest& request) {
  ASSIGN_OR_RETURN(const struct stat info, Stat(archive_file));
  std::unique_ptr<ImageFiles> files = IndexPlainTar(archive_file);
  if (!files || !IsLayered(*files)) {
    // The files that tell a layered image from a root usually come last.
    ASSIGN_OR_RETURN(const Dir tree, target.MakeDirs(wire::kUnpackedArchive));
    RETURN_IF_ERROR(Unpack(archive_file, tree, {wire::TreeKind::kRoot, request.limits}));
    ASSIGN_OR_RETURN(files, FilesOfTree(tree));
  }
  if (IsLayered(*files)) {
    return UnpackLayers(*files, static_cast<uint64_t>(info.st_size), target, request);
  }
  if (files->Open("oci-layout")) {
    return Fail(Code::kInvalid, "the OCI layout has no index.json");
  }
  if (request.ref.empty()) return {};
  return Fail(Code::kInvalid, "this is a plain root, so there is no image {} in it",
              Quoted(request.ref));
}

}  // namespace bulkhead::helper
