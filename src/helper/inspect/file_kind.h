#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace bulkhead::inspect {

enum class Kind : uint8_t {
  kText,
  kTable,
  kScript,
  kProgram,
  kArchive,
  kBinary,
  kFolder,
  kSymlink,
  kDevice,
  kFifo,
  kSocket,
};

constexpr bool IsText(Kind kind) { return kind <= Kind::kScript; }
constexpr bool IsFile(Kind kind) { return kind <= Kind::kBinary; }

std::string_view KindName(Kind kind);

// How much of a file KindOfFile looks at.
constexpr size_t kKindBytes = 4096;
Kind KindOfFile(std::string_view path, std::string_view head);

}  // namespace bulkhead::inspect
