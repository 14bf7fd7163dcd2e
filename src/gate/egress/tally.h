// The gateway's verdicts on one sandbox, and what its user is told of them. Pure.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/host_name.h"
#include "model/job_result.h"

namespace bulkhead::egress {

enum class Ruling : uint8_t {
  kAllowed,
  kNotListed,
  kPrivateAddress,
  kWrongName,  // The TLS server name or the Host is not the connection's.
  kServiceRule,
  kMalformed,
  kMaxConnections,
  kMaxNetwork,
  kUnreachable,
};

// Why a connection or a request went nowhere.
struct Refusal {
  Ruling ruling = Ruling::kUnreachable;
  HostPort server;     // The host is normalised, or empty if it is not known.
  std::string detail;  // Safe to show to the job's user.
};

class Tally {
 public:
  // Allowed destinations have this many entries, and so have all others together. The rest are
  // counted under the host "*".
  static constexpr size_t kMaxEntries = 100;

  explicit Tally(bool in_prepare) : in_prepare_(in_prepare) {}

  void Allow(const HostPort& server) { Count({Ruling::kAllowed, server}); }
  void Count(Refusal refusal);

  // One sentence, with the remedy if there is one.
  std::string Explain(const Refusal& refusal) const;

  std::vector<EgressCount> Counts() const;
  // The first few refusals, explained.
  std::vector<std::string> Warnings() const;

 private:
  struct Entry {
    Refusal first;
    uint64_t count = 0;
  };

  bool in_prepare_;
  std::vector<Entry> entries_;
};

// For a command that failed with no network: advice, if it looks like an install.
std::optional<std::string> SuggestPreset(const std::vector<std::string>& command, bool in_prepare);

}  // namespace bulkhead::egress
