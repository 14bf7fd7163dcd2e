// A registry's WWW-Authenticate header.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace bulkhead::oci {

struct Challenge {
  std::string scheme;  // This and the parameters' names are in lower case.
  std::map<std::string, std::string> parameters;

  bool operator==(const Challenge&) const = default;
};

// Reads what it can of a malformed header.
std::vector<Challenge> ParseChallenges(std::string_view header);

}  // namespace bulkhead::oci
