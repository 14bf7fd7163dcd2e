// Where a request may go. A registry chooses its redirects and its token service, so each URL is
// judged before it is used.
#pragma once

#include <span>
#include <string>

#include "base/result.h"

namespace bulkhead::pull {

struct Origin {
  bool secure = true;
  std::string host;  // In lower case. An IPv6 address has its brackets.
  std::string port;

  std::string Authority() const { return host + ":" + port; }
  bool IsLoopback() const;

  bool operator==(const Origin&) const = default;
};

// Refuses every scheme but http and https. No error quotes the URL, which may be signed.
Result<Origin> OriginOf(const std::string& url);

// Whether a pull from `registry` may send a request to `target`. Plain HTTP is for the hosts in
// `plain_http`, and for loopback. Only a registry on loopback may lead to a loopback address that
// is not listed.
Result<> CheckTarget(const Origin& target, const Origin& registry,
                     std::span<const std::string> plain_http);

}  // namespace bulkhead::pull
