#include <cstddef>
#include <cstdint>

#include "base/result.h"
#include "guest/dns_message.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace bulkhead::guest;
  const std::string input(reinterpret_cast<const char*>(data), size);
  const std::string header("id\1\0\0\1\0\0\0\0\0\0", 12);
  for (const std::string& packet : {input, header + input}) {
    const std::optional<DnsQuery> query = ParseDnsQuery(packet);
    if (!query) continue;
    CHECK(query->name.size() <= 253 && packet.starts_with(query->echo));
    const std::string answer = DnsAnswer(*query, 1);
    // An answer that passed for a question could go round for ever.
    CHECK(answer.size() <= 512 && !ParseDnsQuery(answer));
  }
  return 0;
}
