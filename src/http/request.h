// The head of an HTTP request, as plain values.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/result.h"

namespace bulkhead::http {

// Names and values in the order they were written, repeats included.
using Pairs = std::vector<std::pair<std::string, std::string>>;
using Headers = Pairs;

// Percent-decoded. It holds no NUL, but is otherwise untrusted and need not be UTF-8.
struct Target {
  // "/a/b%2Fc/" is {"a", "b/c", ""}. The segments "." and ".." have no special meaning.
  std::vector<std::string> path;
  // "a=b+c&d" is {{"a", "b c"}, {"d", ""}}.
  Pairs query;
};

Result<Target> ParseTarget(std::string_view text);
// The path and query, still encoded. Clients that believe they talk to a proxy send a whole URL.
Result<std::string> WithoutOrigin(std::string_view text);

struct Request {
  std::string method;
  Target target;
  Headers headers;
  std::optional<uint64_t> content_length;  // Empty if the body is chunked or absent.
  bool chunked = false;
  // The path and query as they came, without spaces or control characters.
  std::string raw_target;
  // Why they cannot be decoded, in which case `target` is empty. A proxy need not mind.
  std::optional<Error> target_error;

  // The first header of that name, in any letter case.
  std::optional<std::string_view> Header(std::string_view name) const;
};

bool EqualsIgnoringCase(std::string_view left, std::string_view right);

}  // namespace bulkhead::http
