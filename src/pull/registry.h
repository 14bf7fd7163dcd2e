// One repository of a registry: logging in, redirects, retries and resuming.
#pragma once

#include <string>
#include <vector>

#include "oci/challenge.h"
#include "oci/credentials.h"
#include "oci/manifest.h"
#include "oci/reference.h"
#include "pull/origin.h"
#include "pull/transfer.h"

namespace bulkhead::pull {

// For one thread. Credentials go to the registry and to the token service that it names, and never
// to where either redirects.
class Registry {
 public:
  struct Access {
    oci::Reference reference;
    oci::Credentials credentials;
    std::vector<std::string> plain_http;
  };

  // Both must outlive it.
  Registry(const Access& access, const Network& network)
      : access_(access), network_(network), transfer_(network) {}
  // Has the same login, and connections of its own.
  Registry(const Registry& other);

  // Settles on HTTPS or plain HTTP. Call it first.
  Result<> Connect();

  // These two check the digest. `name` is a tag or a digest.
  Result<std::string> GetManifest(const std::string& name);
  Result<std::string> GetConfiguration(const oci::Descriptor& blob);
  // Checks only the size. After a retry, `receive` may get a part again.
  Result<> GetLayer(const oci::Descriptor& blob, const Receiver& receive);

 private:
  struct Document {
    std::string text;
    std::string claimed_digest;
  };

  Request RequestFor(std::string_view kind, std::string_view name) const;
  Result<Document> GetDocument(const Request& request, std::string_view subject);
  // Tries until the response is whole and successful.
  Result<Response> Get(Request request, std::string_view subject, bool resumes,
                       const Receiver& receive);
  // Logs in and asks again if the registry demands it.
  Result<Response> Authorised(Request request, const Receiver& receive);
  Result<Response> FollowRedirects(Request request, const Receiver& receive);
  // Gives the token service's response if that failed.
  Result<std::optional<Response>> LogIn(std::string_view challenges);
  Result<std::optional<Response>> GetToken(oci::Challenge challenge);
  Failure Explain(const Response& response, std::string_view subject) const;

  const Access& access_;
  const Network& network_;
  Transfer transfer_;
  Origin origin_;
  std::string base_url_;
  std::string authorization_;
};

}  // namespace bulkhead::pull
