#pragma once

#include "jail/occupant.h"

namespace bulkhead::jail {

// `archive` holds the order's archive, unless it names a tree.
std::unique_ptr<Occupant> MakeInspector(Cell& cell, const wire::StartInspector& order,
                                        std::vector<Fd> archive);

}  // namespace bulkhead::jail
