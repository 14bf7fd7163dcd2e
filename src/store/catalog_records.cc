// The queries of Records for inputs, layers and images.
#include "store/database.h"
#include "store/records.h"

namespace bulkhead {
namespace {

// These read the columns in the order of schema.h.
InputRecord ReadInput(const Row& row) {
  return {{row.Text(0)}, row.Text(1), row.Text(2), row.Unsigned(3), row.Integer(4)};
}
LayerRecord ReadLayer(const Row& row) {
  return {{row.Text(0)}, row.Text(1), row.Text(2), row.Unsigned(3), row.Integer(4), row.Text(5)};
}
ImageRecord ReadImage(const Row& row) { return {row.Text(0), row.Text(1), row.Unsigned(2)}; }

}  // namespace

Result<> Records::PutInput(const InputRecord& input) {
  // REPLACE would go around the trigger that keeps `stored`.
  RETURN_IF_ERROR(DeleteInput(input.tenant, input.archive_digest));
  return database_->Run(
      "INSERT INTO inputs VALUES (?, ?, ?, ?, ?)",
      {input.tenant, input.archive_digest, input.content_digest, input.size, input.last_used});
}

Result<> Records::TouchInput(const TenantId& tenant, std::string_view archive_digest,
                             int64_t last_used) {
  return database_->Run("UPDATE inputs SET last_used = ? WHERE tenant = ? AND archive_digest = ?",
                        {last_used, tenant, archive_digest});
}

Result<> Records::DeleteInput(const TenantId& tenant, std::string_view archive_digest) {
  return database_->Run("DELETE FROM inputs WHERE tenant = ? AND archive_digest = ?",
                        {tenant, archive_digest});
}

Result<std::optional<InputRecord>> Records::GetInput(const TenantId& tenant,
                                                     std::string_view archive_digest) const {
  return database_->One(ReadInput, "SELECT * FROM inputs WHERE tenant = ? AND archive_digest = ?",
                        {tenant, archive_digest});
}

Result<std::vector<InputRecord>> Records::ListInputs() const {
  return database_->All(ReadInput, "SELECT * FROM inputs ORDER BY tenant, archive_digest");
}

Result<> Records::PutLayer(const LayerRecord& layer) {
  return database_->Run(
      "REPLACE INTO layers VALUES (?, ?, ?, ?, ?, ?)",
      {layer.tenant, layer.cache_key, layer.folder, layer.size, layer.last_used, layer.input});
}

Result<> Records::TouchLayer(const TenantId& tenant, std::string_view cache_key,
                             int64_t last_used) {
  return database_->Run("UPDATE layers SET last_used = ? WHERE tenant = ? AND cache_key = ?",
                        {last_used, tenant, cache_key});
}

Result<> Records::DeleteLayer(const TenantId& tenant, std::string_view cache_key) {
  return database_->Run("DELETE FROM layers WHERE tenant = ? AND cache_key = ?",
                        {tenant, cache_key});
}

Result<std::optional<LayerRecord>> Records::GetLayer(const TenantId& tenant,
                                                     std::string_view cache_key) const {
  return database_->One(ReadLayer, "SELECT * FROM layers WHERE tenant = ? AND cache_key = ?",
                        {tenant, cache_key});
}

Result<std::vector<LayerRecord>> Records::ListLayers() const {
  return database_->All(ReadLayer, "SELECT * FROM layers ORDER BY last_used, tenant, cache_key");
}

Result<> Records::PutImage(const ImageRecord& image) {
  return database_->Run("REPLACE INTO images VALUES (?, ?, ?)",
                        {image.name, image.digest, image.size});
}

Result<> Records::DeleteImage(std::string_view name) {
  return database_->Run("DELETE FROM images WHERE name = ?", {name});
}

Result<std::optional<ImageRecord>> Records::GetImage(std::string_view name) const {
  return database_->One(ReadImage, "SELECT * FROM images WHERE name = ?", {name});
}

Result<std::vector<ImageRecord>> Records::ListImages() const {
  return database_->All(ReadImage, "SELECT * FROM images ORDER BY name");
}

}  // namespace bulkhead
