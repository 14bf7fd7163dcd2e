#include "service/layers.h"

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "store/layout.h"
#include "store/sync_tree.h"

namespace bulkhead {
namespace {

// So that the cap also bounds how many layers there are.
constexpr uint64_t kSmallestCharge = 64 * kKiB;

}  // namespace

LayerRecord Layers::Entry::ToRecord() const {
  const std::string& path = layer->path();
  return {key.tenant, key.hash, path.substr(path.rfind('/') + 1), bytes, last_used, input};
}

Result<std::map<std::string, Layers::Layer>> Layers::Open(const std::set<std::string>& pinned) {
  ASSIGN_OR_RETURN(const std::vector<LayerRecord> records, site_.store.reader().ListLayers());
  std::set<std::string> recorded;
  for (const LayerRecord& record : records) {
    const LayerKey key{record.tenant, record.cache_key};
    const std::string path = TenantPath(record.tenant, "layers", record.folder);
    Insert({key, std::make_shared<OwnedFolder>(site_.storage, path), record.size, record.input,
            record.last_used});
    recorded.insert(path);
    if (!site_.storage.state().StatEntry(path)) Evict(key);
  }
  std::map<std::string, Layer> held;
  for (const Entry& entry : entries_) {
    if (pinned.contains(entry.layer->path())) held[entry.layer->path()] = entry.layer;
  }
  for (const std::string& path : pinned) {
    if (recorded.insert(path).second && site_.storage.state().StatEntry(path))
      held[path] = std::make_shared<OwnedFolder>(site_.storage, path);
  }
  Trim();
  RETURN_IF_ERROR(
      site_.storage.DiscardStrays("layers", [&](const TenantId& tenant, const std::string& name) {
        return recorded.contains(TenantPath(tenant, "layers", name));
      }));
  return held;
}

void Layers::WriteOrLog(Records::Work work) { site_.store.Submit(std::move(work), LogIfError); }

void Layers::Insert(Entry entry) {
  entry.layer->Keep();
  total_bytes_ += entry.bytes;
  tenant_bytes_[entry.key.tenant] += entry.bytes;
  const auto place = entries_.insert(entries_.end(), std::move(entry));
  places_[place->key] = place;
}

void Layers::Evict(const LayerKey& key) {
  const auto place = places_.extract(key);
  if (!place) return;
  WriteOrLog([key](Records& records) { return records.DeleteLayer(key.tenant, key.hash); });
  place.mapped()->layer->Doom();
  total_bytes_ -= place.mapped()->bytes;
  tenant_bytes_[key.tenant] -= place.mapped()->bytes;
  entries_.erase(place.mapped());
}

Layers::Layer Layers::Find(const LayerKey& key) {
  const auto found = places_.find(key);
  if (found == places_.end()) return nullptr;
  entries_.splice(entries_.end(), entries_, found->second);
  found->second->last_used = UnixMilliseconds();
  WriteOrLog([key, now = found->second->last_used](Records& records) {
    return records.TouchLayer(key.tenant, key.hash, now);
  });
  return found->second->layer;
}

Result<Layers::Layer> Layers::Add(const LayerKey& key, OwnedFolder staged, uint64_t bytes,
                                  std::string input) {
  RETURN_IF_ERROR(staged.MoveTo(TenantPath(key.tenant, "layers", RandomName())));
  const Entry entry{key, std::make_shared<OwnedFolder>(std::move(staged)),
                    std::max(bytes, kSmallestCharge), std::move(input), UnixMilliseconds()};
  Evict(key);
  // One that is larger than the cache serves its own job, and pushes no other out.
  if (entry.bytes > site_.config.layer_cache) return entry.layer;
  Insert(entry);
  site_.workers.Start(Record(entry));
  Trim();
  return entry.layer;
}

Task<> Layers::Record(Entry entry) {
  const Result<> synced = co_await site_.workers.Run([&]() -> Result<> {
    ASSIGN_OR_RETURN(const Dir root, entry.layer->Open());
    RETURN_IF_ERROR(SyncTree(root));
    return entry.layer->SyncName();
  });
  LogIfError(synced);
  const auto found = places_.find(entry.key);
  if (synced && found != places_.end() && found->second->layer == entry.layer) {
    WriteOrLog([record = found->second->ToRecord()](Records& records) {
      return records.PutLayer(record);
    });
  }
  entry.layer.reset();
  Trim();
}

std::vector<LayerRecord> Layers::List() const {
  std::vector<LayerRecord> records;
  records.reserve(entries_.size());
  for (const Entry& entry : entries_) records.push_back(entry.ToRecord());
  return records;
}

Task<Result<>> Layers::EraseBuiltFrom(const TenantId& tenant, std::string_view source) {
  std::vector<Entry> built;
  for (auto next = places_.lower_bound({tenant});
       next != places_.end() && next->first.tenant == tenant; ++next) {
    if (std::ranges::count(Split(next->second->input, ' '), source) > 0)
      built.push_back(*next->second);
  }
  return Erase(std::move(built));
}

Task<Result<>> Layers::EraseIf(const std::function<bool(const LayerRecord&)>& chosen) {
  std::vector<Entry> built;
  std::ranges::copy_if(entries_, std::back_inserter(built),
                       [&](const Entry& entry) { return chosen(entry.ToRecord()); });
  return Erase(std::move(built));
}

Task<Result<>> Layers::Erase(std::vector<Entry> built) {
  for (const Entry& entry : built) Evict(entry.key);
  for (const Entry& entry : built) {
    if (entry.layer.use_count() > 1) continue;
    CO_RETURN_IF_ERROR(co_await site_.storage.Erase(entry.layer->path()));
  }
  co_return Result<>();
}

void Layers::Trim() {
  while (total_bytes_ > site_.config.layer_cache) {
    const Entry* victim = nullptr;
    for (const Entry& entry : entries_) {
      if (entry.layer.use_count() > 1) continue;
      if (victim == nullptr || tenant_bytes_[entry.key.tenant] > tenant_bytes_[victim->key.tenant])
        victim = &entry;
    }
    if (victim == nullptr) return;
    Evict(LayerKey(victim->key));
  }
}

void Layers::Unclaim(const LayerKey& key) {
  claimed_.erase(key);
  unclaimed_.Notify();
}

}  // namespace bulkhead
