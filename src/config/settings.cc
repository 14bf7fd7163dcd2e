#include "config/settings.h"

#include <algorithm>
#include <array>

#include "base/escape.h"
#include "model/limits.h"

namespace bulkhead {
namespace {

template <auto kField, auto kParse>
Result<> Set(Config& config, std::string_view text) {
  ASSIGN_OR_RETURN(config.*kField, kParse(text));
  return {};
}

template <uint64_t kLeast>
Result<uint64_t> SizeFrom(std::string_view text) {
  ASSIGN_OR_RETURN(const uint64_t size, ParseSize(text));
  if (size < kLeast) {
    return Fail(Code::kInvalid, "{} is less than {}; a bare number is bytes", Quoted(text),
                FormatSize(kLeast));
  }
  return size;
}

template <uint64_t kLeast, uint64_t kMost>
Result<uint64_t> CountBetween(std::string_view text) {
  const Result<uint64_t> count = ParseCount(text);
  if (count && *count >= kLeast && *count <= kMost) return *count;
  return Fail(Code::kInvalid, "{} is not a whole number from {} to {}", Quoted(text), kLeast,
              kMost);
}

Result<uint64_t> Millicpus(std::string_view text) {
  Limits limits;
  RETURN_IF_ERROR(SetLimit(limits, "cpus", text));
  return limits.millicpus;
}

// To add a key: a field in Config, a row here, and a row in docs/configuration.md.
constexpr auto kSettings = std::to_array<Setting>({
    {"capacity.cpus", Set<&Config::capacity_millicpus, Millicpus>},
    {"capacity.memory", Set<&Config::capacity_memory, SizeFrom<6 * kMiB>>},
    {"capacity.disk", Set<&Config::capacity_disk, SizeFrom<kMiB>>},
    {"storage.layer_cache", Set<&Config::layer_cache, ParseSize>},
    {"storage.min_free_disk", Set<&Config::min_free_disk, ParseSize>},
    {"storage.max_input", Set<&Config::max_input, SizeFrom<kKiB>>},
    {"storage.max_input_files", Set<&Config::max_input_files, CountBetween<1, 10'000'000>>},
    {"server.idle_exit", Set<&Config::idle_exit, ParseTimeout>},
    {"server.stop_timeout", Set<&Config::stop_timeout, ParseTimeout>},
    {"runtime.container.pool", Set<&Config::container_pool, CountBetween<0, 1024>>},
});

constexpr auto kPlanned = std::to_array<std::string_view>({
    "egress",
    "runtime.gvisor",
    "runtime.microvm",
    "server.domain",
    "server.tls_cert",
    "server.tls_key",
    "services",
    "storage.retention",
    "templates",
    "tenants",
});

}  // namespace

std::span<const Setting> Settings() { return kSettings; }

bool IsPlanned(std::string_view name) { return std::ranges::count(kPlanned, name) > 0; }

}  // namespace bulkhead
