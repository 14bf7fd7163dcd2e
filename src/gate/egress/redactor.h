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

  // For a stream, with the same result wherever it is split. Only an end that might begin a secret
  // is held back.
  std::string Feed(std::string_view piece);
  std::string Finish();

 private:
  std::vector<std::string> secrets_;
  std::string held_;
};

}  // namespace bulkhead::egress
