#include "base/ids.h"

#include <sys/random.h>

#include "base/result.h"

namespace bulkhead {

std::string RandomBytes(size_t count) {
  std::string bytes(count, '\0');
  for (size_t filled = 0; filled < count;) {
    const ssize_t got = getrandom(bytes.data() + filled, count - filled, 0);
    CHECK(got > 0 || errno == EINTR);
    if (got > 0) filled += static_cast<size_t>(got);
  }
  return bytes;
}

std::string RandomName() {
  // No i, l, o or u: names get read aloud and typed.
  constexpr std::string_view kAlphabet = "abcdefghjkmnpqrstvwxyz0123456789";
  constexpr size_t kLetters = 22;
  std::string name = RandomBytes(10);
  for (size_t i = 0; i < name.size(); ++i) {
    name[i] =
        kAlphabet[static_cast<unsigned char>(name[i]) % (i == 0 ? kLetters : kAlphabet.size())];
  }
  return name;
}

std::string Hex(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string hex;
  hex.reserve(bytes.size() * 2);
  for (const unsigned char byte : bytes) {
    hex += kDigits[byte >> 4];
    hex += kDigits[byte & 15];
  }
  return hex;
}

}  // namespace bulkhead
