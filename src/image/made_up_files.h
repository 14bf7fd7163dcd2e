// What the host image and the accounts layer both write.
#pragma once

#include <string>
#include <string_view>

#include "base/dir.h"

namespace bulkhead {

// The content of /etc/hosts: localhost and the sandbox's own name.
std::string HostsFile();

// Creates a file of mode 0644, whatever the umask.
Result<Fd> CreatePublicFile(const Dir& folder, const std::string& name, std::string_view content);

}  // namespace bulkhead
