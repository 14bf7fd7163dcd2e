// The name of an image in a registry, read as Docker reads it.
#pragma once

#include <string>
#include <string_view>

#include "base/result.h"

namespace bulkhead::oci {

constexpr std::string_view kDockerHub = "docker.io";

struct Reference {
  std::string registry;  // HOST or HOST:PORT.
  std::string repository;
  // Exactly one is set. Given both, the digest decides.
  std::string tag;
  std::string digest;

  // In full, such as "docker.io/library/python:3.12". Parsing it gives the same reference.
  std::string Text() const;
  // Where the registry's API is, which for Docker Hub is another host.
  std::string ApiHost() const;

  bool operator==(const Reference&) const = default;
};

// [REGISTRY/]REPOSITORY[:TAG][@DIGEST]
Result<Reference> ParseReference(std::string_view text);

// HOST[:PORT] in lower case, with Docker Hub's several names as kDockerHub.
Result<std::string> ParseRegistry(std::string_view text);

// Whether a job's image may be fetched unasked: a reference with a tag, a digest or a slash. A
// mistyped bare name must not fetch a stranger's image.
bool SuitsPullOnFirstUse(std::string_view name);

}  // namespace bulkhead::oci
