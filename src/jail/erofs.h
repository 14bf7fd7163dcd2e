#pragma once

#include "wire/jail_protocol.h"

namespace bulkhead::jail {

// The tree is one that nothing changes any more, and mkfs.erofs reads only its entries' attributes
// and bytes. It needs root for an overlay's marks.
Result<> MakeErofs(const wire::MakeErofs& order);

}  // namespace bulkhead::jail
