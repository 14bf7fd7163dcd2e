// The cache of dependency layers: private to each tenant, under one cap for all.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "service/site.h"

namespace bulkhead {

struct LayerKey {
  TenantId tenant;
  std::string hash;
  auto operator<=>(const LayerKey&) const = default;
};

class Layers {
 public:
  // The folder lasts as long as the pointer does. Call Trim after letting go.
  using Layer = std::shared_ptr<OwnedFolder>;

  explicit Layers(Site site) : site_(site) {}

  // Gives the layers at the `pinned` paths, whether they are still cached or not.
  Result<std::map<std::string, Layer>> Open(const std::set<std::string>& pinned);

  // Null if it is not cached.
  Layer Find(const LayerKey& key);
  // Caches a finished tree from staging, in place of any other. It is usable at once, and is
  // recorded once it is durable.
  Result<Layer> Add(const LayerKey& key, OwnedFolder staged, uint64_t bytes, std::string input);
  // A step may have copied any of its input. A layer that a job holds goes when that job ends.
  Task<Result<>> EraseBuiltFrom(const TenantId& tenant, std::string_view source);
  // The same for each layer that `chosen` holds for.
  Task<Result<>> EraseIf(const std::function<bool(const LayerRecord&)>& chosen);
  std::vector<LayerRecord> List() const;
  // Evicts layers that no job holds, down to the cap: the least recently used of the tenant that
  // has the most, so that no tenant can push a smaller one's out.
  void Trim();

  // So that identical steps run once. False if another job has claimed the key.
  bool Claim(const LayerKey& key) { return claimed_.insert(key).second; }
  void Unclaim(const LayerKey& key);
  Signal& unclaimed() { return unclaimed_; }

 private:
  struct Entry {
    LayerKey key;
    Layer layer;
    uint64_t bytes;
    std::string input;
    int64_t last_used;

    LayerRecord ToRecord() const;
  };

  void Insert(Entry entry);
  void Evict(const LayerKey& key);
  Task<> Record(Entry entry);
  Task<Result<>> Erase(std::vector<Entry> built);
  void WriteOrLog(Records::Work work);

  Site site_;
  std::list<Entry> entries_;  // Least recently used first.
  std::map<LayerKey, std::list<Entry>::iterator> places_;
  uint64_t total_bytes_ = 0;
  std::map<TenantId, uint64_t> tenant_bytes_;
  std::set<LayerKey> claimed_;
  Signal unclaimed_;
};

}  // namespace bulkhead
