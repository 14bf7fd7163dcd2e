// The only way by which the gateway opens a connection.
#pragma once

#include <expected>
#include <memory>

#include "gate/egress/passage.h"
#include "gate/egress/upstream.h"

namespace bulkhead::egress {

struct Destination {
  HostPort server;
  Policy::Reach reach = Policy::Reach::kNothing;
  bool tls = false;  // The gateway itself speaks it, and verifies the server.
  std::string ca_file;
  bool carries_secret = false;  // Then without TLS, only a listed private address will do.

  bool operator==(const Destination&) const = default;
};

template <typename T>
using OrRefusal = std::expected<T, Refusal>;

// Resolves the host once, judges each address, and dials only those that pass.
Task<OrRefusal<std::shared_ptr<Upstream>>> Dial(Passage& passage, Tether& tether,
                                                Destination destination);

// The refusal for an Upstream's failure.
Refusal RefusalFor(const HostPort& server, const Error& error);

}  // namespace bulkhead::egress
