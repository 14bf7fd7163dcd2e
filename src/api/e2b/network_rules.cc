#include "api/e2b/network_rules.h"

#include <algorithm>

#include "base/escape.h"
#include "model/host_rule.h"

namespace bulkhead::api::e2b {
namespace {

constexpr size_t kMaxRules = 256;
constexpr std::string_view kAllTraffic = "0.0.0.0/0";

// E2B's rules name no port, so a host gets every port that the list has for it.
Result<> AddAllowed(std::string_view entry, const std::vector<std::string>& whole,
                    std::vector<std::string>& allowed) {
  std::string host(entry);
  if (entry.contains('/')) {
    const Result<AddressRange> range = AddressRange::Parse(entry);
    if (!range || range->prefix_bits != 128) {
      return Fail(Code::kInvalid, "a range is not supported; list its hosts");
    }
    host = HostPort{range->first.Text(), range->port}.Text();
  } else if (const std::optional<IpAddress> address = IpAddress::Parse(entry)) {
    host = HostPort{address->Text()}.Text();
  }
  ASSIGN_OR_RETURN(const HostRule asked, HostRule::Parse(host));
  const size_t before = allowed.size();
  for (const std::string& listed : whole) {
    const Result<HostRule> rule = HostRule::Parse(listed);
    if (asked.port != 0 || !rule || !rule->MatchesHost(asked.pattern)) continue;
    allowed.push_back(HostRule{asked.pattern, rule->port}.Text());
  }
  if (allowed.size() == before) allowed.push_back(asked.Text());
  return {};
}

// The gateway judges names, and a name might lead to the denied address.
Result<> RemoveDenied(const AddressRange& range, std::vector<std::string>& allowed) {
  std::vector<std::string> kept;
  for (const std::string& listed : allowed) {
    const Result<HostRule> rule = HostRule::Parse(listed);
    const std::optional<IpAddress> address = rule ? IpAddress::Parse(rule->pattern) : std::nullopt;
    if (!address) {
      return Fail(Code::kInvalid,
                  "denying an address is not supported while {} is allowed; deny {} and name the "
                  "hosts in allowOut",
                  Quoted(listed), kAllTraffic);
    }
    if (!range.Contains(*address)) kept.push_back(listed);
  }
  allowed = std::move(kept);
  return {};
}

}  // namespace

Result<std::vector<std::string>> ApplyRules(const NetworkRules& rules,
                                            const std::vector<std::string>& whole) {
  if (rules.allow_out.size() > kMaxRules || rules.deny_out.size() > kMaxRules) {
    return Fail(Code::kInvalid, "allowOut and denyOut take {} entries each", kMaxRules);
  }
  const bool denies_all =
      !rules.allow_internet || std::ranges::count(rules.deny_out, kAllTraffic) > 0;
  std::vector<std::string> allowed;
  if (rules.allow_out.empty() && !denies_all) allowed = whole;
  for (const std::string& entry : rules.deny_out) {
    const Result<AddressRange> range = AddressRange::Parse(entry);
    Result<> removed = Fail(Code::kInvalid, "it is not an address or a range");
    if (range && range->port == 0) removed = RemoveDenied(*range, allowed);
    if (!removed) return Within("denyOut " + Quoted(entry), removed.error());
  }
  if (std::ranges::count(rules.allow_out, kAllTraffic) > 0) return whole;
  for (const std::string& entry : rules.allow_out) {
    const Result<> added = AddAllowed(entry, whole, allowed);
    if (!added) return Within("allowOut " + Quoted(entry), added.error());
  }
  return allowed;
}

}  // namespace bulkhead::api::e2b
