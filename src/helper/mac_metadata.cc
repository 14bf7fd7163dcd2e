#include "helper/mac_metadata.h"

#include <array>

namespace bulkhead::helper {

bool IsInMacMetadataFolder(std::span<const std::string> parts) {
  return !parts.empty() && parts.front() == "__MACOSX";
}

Result<bool> IsAppleDouble(std::string_view name, const Fd& file) {
  constexpr std::array<char, 4> kMagic = {0x00, 0x05, 0x16, 0x07};
  if (!name.starts_with("._")) return false;
  std::array<char, kMagic.size()> head{};
  RETURN_IF_ERROR(ReadAt(file, head, 0));
  return head == kMagic;
}

}  // namespace bulkhead::helper
