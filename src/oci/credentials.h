// A registry's credentials, as `docker login` keeps them.
#pragma once

#include <string>
#include <string_view>

#include "base/result.h"

namespace bulkhead::oci {

// All empty for none. No error quotes any of them.
struct Credentials {
  std::string username;
  std::string password;
  std::string identity_token;  // An OAuth refresh token, in place of the other two.

  bool operator==(const Credentials&) const = default;
};

struct Login {
  Credentials credentials;
  // If set, docker-credential-HELPER may have them, under the name `server`.
  std::string helper;
  std::string server;
};

// `text` is a config.json, and `registry` is as in a Reference.
Result<Login> ParseDockerConfig(std::string_view text, std::string_view registry);

// Reads such a file, and runs the helper that it names. If the file is missing, system_error is
// ENOENT.
Result<Credentials> LoadCredentials(const std::string& path, std::string_view registry);

}  // namespace bulkhead::oci
