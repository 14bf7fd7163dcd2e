#include "jail/initrd.h"

#include <sys/mman.h>

#include "base/text.h"

namespace bulkhead::jail {
namespace {

constexpr size_t kMaxFileBytes = 64 << 20;

// The "newc" format, in which names and contents are padded to four bytes.
void Append(std::string& archive, std::string_view name, unsigned mode, std::string_view content) {
  const auto pad = [&] { archive.resize((archive.size() + 3) / 4 * 4); };
  archive += "070701";
  // Inode, mode, user, group, links, time, size, four device numbers, the name's size, checksum.
  for (const size_t field : std::initializer_list<size_t>{
           archive.size(), mode, 0, 0, 1, 0, content.size(), 0, 0, 0, 0, name.size() + 1, 0}) {
    archive += fmt::format("{:08x}", field);
  }
  archive.append(name).push_back('\0');
  pad();
  archive += content;
  pad();
}

}  // namespace

Result<Fd> MakeInitrd(const Fd& agent, const Dir& kernel_folder) {
  ASSIGN_OR_RETURN(const struct stat info, Stat(agent));
  std::string program(static_cast<size_t>(info.st_size), '\0');
  RETURN_IF_ERROR(ReadAt(agent, program, 0));
  std::string archive;
  Append(archive, "init", S_IFREG | 0711, program);
  Append(archive, "modules", S_IFDIR | 0700, "");
  ASSIGN_OR_RETURN(const std::string order, kernel_folder.ReadFile("modules/order", kMaxFileBytes));
  for (int place = 0; const std::string_view name : Split(order, '\n')) {
    if (name == "loop") continue;  // Only a guest that hosts sandboxes of its own needs it.
    ASSIGN_OR_RETURN(const std::string module,
                     kernel_folder.ReadFile(fmt::format("modules/{}.ko", name), kMaxFileBytes));
    Append(archive, fmt::format("modules/{:02}-{}", place++, name), S_IFREG | 0600, module);
  }
  Append(archive, "TRAILER!!!", 0, "");
  ASSIGN_OR_RETURN(Fd file, Own(memfd_create("initrd", MFD_CLOEXEC), "cannot make an initrd"));
  RETURN_IF_ERROR(WriteAll(file, archive));
  return file;
}

}  // namespace bulkhead::jail
