#include "helper/entry_name.h"

#include <algorithm>
#include <climits>

#include "base/escape.h"

namespace bulkhead::helper {
namespace {

// Bytes 0x80 to 0xff. A table, since iconv would have to load a module from the disk.
constexpr std::u16string_view kCp437 =
    u"ÇüéâäàåçêëèïîìÄÅÉæÆôöòûùÿÖÜ¢£¥₧ƒ"
    u"áíóúñÑªº¿⌐¬½¼¡«»░▒▓│┤╡╢╖╕╣║╗╝╜╛┐"
    u"└┴┬├─┼╞╟╚╔╩╦╠═╬╧╨╤╥╙╘╒╓╫╪┘┌█▄▌▐▀"
    u"αßΓπΣσµτΦΘΩδ∞φε∩≡±≥≤⌠⌡÷≈°∙·√ⁿ²■\u00a0";
static_assert(kCp437.size() == 128);

std::string FromCp437(std::string_view stored) {
  std::string text;
  const auto put = [&](unsigned byte) { text += static_cast<char>(byte); };
  for (const unsigned char byte : stored) {
    if (byte < 0x80) {
      put(byte);
      continue;
    }
    const unsigned point = kCp437[byte - 0x80];
    if (point < 0x800) {
      put(0xc0 | point >> 6);
    } else {
      put(0xe0 | point >> 12);
      put(0x80 | (point >> 6 & 0x3f));
    }
    put(0x80 | (point & 0x3f));
  }
  return text;
}

bool StartsWithDrive(std::string_view name) {
  if (name.size() < 2 || name[1] != ':') return false;
  const bool letter = (name[0] >= 'A' && name[0] <= 'Z') || (name[0] >= 'a' && name[0] <= 'z');
  return letter && (name.size() == 2 || name[2] == '/' || name[2] == '\\');
}

}  // namespace

std::string DecodeZipName(std::string_view stored) {
  std::string name = IsUtf8(stored) ? std::string(stored) : FromCp437(stored);
  std::ranges::replace(name, '\\', '/');
  return name;
}

std::vector<std::string> SplitPath(std::string_view path) {
  std::vector<std::string> parts;
  for (size_t start = 0; start < path.size();) {
    const size_t end = std::min(path.find('/', start), path.size());
    const std::string_view part = path.substr(start, end - start);
    if (!part.empty() && part != ".") parts.emplace_back(part);
    start = end + 1;
  }
  return parts;
}

Result<std::vector<std::string>> ParseEntryName(std::string_view name, wire::TreeKind kind) {
  if (name.size() >= PATH_MAX) {
    return Fail(Code::kInvalid, "the path is over {} bytes long", PATH_MAX - 1);
  }
  if (name.starts_with('/') && kind != wire::TreeKind::kRoot) {
    return Fail(Code::kInvalid, "the path is absolute; pack the project with relative names");
  }
  if (StartsWithDrive(name)) {
    return Fail(Code::kInvalid, "the path names a Windows drive; pack it with relative names");
  }
  std::vector<std::string> parts = SplitPath(name);
  for (const std::string& part : parts) {
    if (part == "..") return Fail(Code::kInvalid, "the path has '..', which could lead outside");
    if (part.size() > NAME_MAX) {
      return Fail(Code::kInvalid, "a name in the path is over {} bytes long", NAME_MAX);
    }
  }
  return parts;
}

}  // namespace bulkhead::helper
