#pragma once

#include "jail/occupant.h"

namespace bulkhead::jail {

// Starts the occupant and answers the daemon's requests until `socket` closes. By then every
// process in the cell is gone.
void Keep(Cell& cell, Occupant& occupant, const Fd& socket);

}  // namespace bulkhead::jail
