#include "gate/egress/address_judge.h"

#include <algorithm>
#include <vector>

namespace bulkhead::egress {
namespace {

std::vector<AddressRange> Ranges(std::initializer_list<std::string_view> texts) {
  std::vector<AddressRange> ranges;
  ranges.reserve(texts.size());
  for (const std::string_view text : texts) ranges.push_back(AddressRange::Parse(text).value());
  return ranges;
}

}  // namespace

bool IsPublic(const IpAddress& address, std::span<const IpAddress> own) {
  static const std::vector<AddressRange> special = Ranges({
      "0.0.0.0/8", "127.0.0.0/8",                       // This host.
      "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16",  // Private.
      "100.64.0.0/10",                                  // Carrier-grade NAT.
      "169.254.0.0/16",                                 // Link-local, with most clouds' metadata.
      "168.63.129.16",                                  // Azure's host, at a public address.
      "192.0.0.0/24", "192.88.99.0/24", "2001::/23",    // Protocols' own, such as Teredo.
      "198.18.0.0/15",                                  // Benchmarks.
      "192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24",  // Documentation,
      "2001:db8::/32", "3fff::/20",                         // in IPv6 too.
      "224.0.0.0/3",                                        // Multicast, reserved and broadcast.
  });
  static const std::vector<AddressRange> global = Ranges({"0.0.0.0/0", "2000::/3"});
  static const std::vector<AddressRange> nat64 = Ranges({"64:ff9b::/96"});
  static const std::vector<AddressRange> six_to_four = Ranges({"2002::/16"});

  if (std::ranges::count(own, address) > 0) return false;
  const auto carries_public = [&](size_t at) {
    return IsPublic(IpAddress::FromV4(&address.bytes.at(at)), own);
  };
  if (IsListed(nat64, address, 0)) return carries_public(12);
  if (IsListed(six_to_four, address, 0) && !carries_public(2)) return false;
  const auto& bytes = address.bytes;
  const bool isatap =
      (bytes[8] & ~3) == 0 && bytes[9] == 0 && bytes[10] == 0x5e && bytes[11] == 0xfe;
  if (isatap && !carries_public(12)) return false;
  return IsListed(global, address, 0) && !IsListed(special, address, 0);
}

bool IsListed(std::span<const AddressRange> ranges, const IpAddress& address, uint16_t port) {
  return std::ranges::any_of(ranges, [&](const AddressRange& range) {
    return (range.port == 0 || range.port == port) && range.Contains(address);
  });
}

}  // namespace bulkhead::egress
