#include "image/image_name.h"

#include <algorithm>

#include "base/escape.h"
#include "oci/reference.h"

namespace bulkhead {
namespace {

constexpr size_t kMaxNameBytes = 255;

bool IsLetterOrDigit(char c) { return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9'); }
bool DividesParts(char c) { return c == '/' || c == ':'; }
bool IsAllowed(char c) {
  return IsLetterOrDigit(c) || DividesParts(c) || std::string_view("._-").contains(c);
}

bool HasRaggedPart(std::string_view name) {
  const auto ragged = [](char left, char right) {
    return (DividesParts(left) && !IsLetterOrDigit(right)) ||
           (DividesParts(right) && !IsLetterOrDigit(left));
  };
  return !IsLetterOrDigit(name.front()) || !IsLetterOrDigit(name.back()) ||
         std::ranges::adjacent_find(name, ragged) != name.end();
}

}  // namespace

Result<> ValidateImageName(std::string_view name) {
  if (name.empty() || name.size() > kMaxNameBytes) {
    return Fail(Code::kInvalid, "an image's name must have 1 to {} characters", kMaxNameBytes);
  }
  // A registry's tags may have capitals, and its images go by digest too.
  if (name != kHostImageName && oci::ParseReference(name)) return {};
  if (!std::ranges::all_of(name, IsAllowed)) {
    return Fail(
        Code::kInvalid,
        "the image name {} may hold only lower-case letters, digits and . _ - / :", Quoted(name));
  }
  if (HasRaggedPart(name)) {
    return Fail(Code::kInvalid,
                "each part of the image name {} must begin and end with a letter or a digit",
                Quoted(name));
  }
  if (name == kHostImageName) {
    return Fail(Code::kInvalid, "the image name {} is reserved for the machine's own /usr",
                Quoted(name));
  }
  return {};
}

}  // namespace bulkhead
