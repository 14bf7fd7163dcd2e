#pragma once

#include <string>
#include <vector>

namespace bulkhead {

// [images], which docs/images.md describes.
struct ImagesConfig {
  bool pull_on_first_use = true;
  std::vector<std::string> plain_http;  // As oci::ParseRegistry gives them.
  // Each may be empty.
  std::string auth_file;
  std::string ca_file;
  std::string proxy;

  bool operator==(const ImagesConfig&) const = default;
};

}  // namespace bulkhead
