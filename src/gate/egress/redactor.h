#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace bulkhead::egress {

// Overwrites secrets with as many asterisks, for an upstream that echoes what it was sent.
class Redactor {
 public:
  // Of "Bearer TOKEN", the token alone is hidden too. What is under 6 bytes is too common to hide.
  void Add(std::string_view secret);
  bool empty() const { return secrets_.empty(); }

  std::string Hide(std::string text) const;

  // For a stream, with the same result wherever it is split. The end of the last line is held back
  // whatever it holds: were that to depend on the secret, a workload could test its guesses.
  std::string Feed(std::string_view piece);
  std::string Finish();

 private:
  std::vector<std::string> secrets_;
  std::string held_;
};

}  // namespace bulkhead::egress
