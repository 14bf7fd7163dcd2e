#pragma once

#include <compare>
#include <cstddef>
#include <string>
#include <string_view>

namespace bulkhead {

// A string that cannot be mistaken for a name of another kind.
template <typename Kind>
struct Id {
  std::string text;
  auto operator<=>(const Id&) const = default;
};

using TenantId = Id<struct TenantKind>;
using JobId = Id<struct JobKind>;

// Bytes from the kernel's generator.
std::string RandomBytes(size_t count);

// Ten random lower-case letters and digits, a letter first.
std::string RandomName();

std::string Hex(std::string_view bytes);

}  // namespace bulkhead
