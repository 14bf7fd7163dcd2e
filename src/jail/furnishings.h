// What a cell's own root and namespaces are given. Each runs inside them, as Inmate::furnish does.
#pragma once

#include "base/dir.h"

namespace bulkhead::jail {

// A new folder, for something to be mounted on.
Result<> MakeFolder(const Dir& parent, const char* name, mode_t mode = 0755);

// The folders of a new disk: an overlay's upper and work, with its mount points, tmp and output.
Result<> LayOutDisk(const Dir& disk);

// /proc, showing the cell's processes. What would describe or change the host is masked.
// Comes after AddDevices.
Result<> AddProc(const Dir& root);

// A read-only /dev of null, zero, full, random, urandom, tty, and private pts and shm.
// `with_kvm` is for a VMM or a Sentry, and never for a workload.
Result<> AddDevices(const Dir& root, bool with_kvm = false);

// The host's /usr, read-only, with the links that let a dynamic program start.
Result<> AddHostPrograms(const Dir& root);

// A read-only view of the host's /usr, not yet attached.
Result<Dir> CloneHostUsr();

// The host name, and a loopback interface on which any port can be bound.
Result<> SetUpNetwork();

}  // namespace bulkhead::jail
