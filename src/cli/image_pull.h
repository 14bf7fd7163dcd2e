// Having the daemon pull an image with the caller's Docker credentials, and showing how far it is.
#pragma once

#include <functional>
#include <string>

#include "cli/client.h"

namespace bulkhead::cli {

// Gives the image as the API describes it. `name` may be empty.
Result<json::value> PullImage(Client& client, const std::string& reference,
                              const std::string& name);

// Pulls an image that a job would otherwise have the daemon pull, in silence and without the
// caller's credentials. Does nothing for another machine's daemon.
Result<> PullIfMissing(Client& client, const std::string& image);

// Reads the open answer to a call with progress=true, up to its image or its error.
Result<json::value> ReadProgress(Connection& connection,
                                 const std::function<Result<>(const json::value&)>& on_event);

// "/v1/images/NAME"
std::string ImageRoute(std::string_view name);

}  // namespace bulkhead::cli
