// The entries of --allow, --prepare-allow and --service.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/host_name.h"

namespace bulkhead {

constexpr std::string_view kServiceDomain = ".service.internal";

// HOST[:PORT], *.DOMAIN[:PORT] or *[:PORT].
struct HostRule {
  std::string pattern;
  uint16_t port = 0;  // 0 is 80 and 443.

  static Result<HostRule> Parse(std::string_view text);

  // `host` is normalised, or is another rule's pattern. *.example.com is not example.com.
  bool MatchesHost(std::string_view host) const;
  std::vector<uint16_t> Ports() const;
  std::string Text() const { return HostPort{pattern, port}.Text(); }
  auto operator<=>(const HostRule&) const = default;
};

// A word that stands for a package registry's hosts.
struct Preset {
  std::string_view name;
  std::string_view hosts;  // Separated by spaces.
};
std::span<const Preset> Presets();
// In any letter case. Null if the entry is not one.
const Preset* FindPreset(std::string_view entry);

// Each entry is a preset or a rule.
Result<> CheckAllowList(std::span<const std::string> entries);
// Each entry can stand before .service.internal.
Result<> CheckServiceList(std::span<const std::string> names);

}  // namespace bulkhead
