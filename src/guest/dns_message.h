// The little of DNS that the agent's resolver speaks: one question, and at most one IPv4 address.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace bulkhead::guest {

struct DnsQuery {
  std::string name;  // In lower case, without a final dot. Otherwise untrusted.
  bool wants_ipv4 = false;
  std::string echo;  // The header and the question, which the answer repeats.
};

// Nothing for anything but a standard query with one question.
std::optional<DnsQuery> ParseDnsQuery(std::string_view packet);

// `address` is in host byte order. Without one, the name does not exist.
std::string DnsAnswer(const DnsQuery& query, std::optional<uint32_t> address);

}  // namespace bulkhead::guest
