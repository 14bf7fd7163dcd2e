#pragma once

#include "config/config.h"
#include "loop/workers.h"
#include "store/storage.h"
#include "store/store.h"

namespace bulkhead {

// What every part of the service works with. All of it outlives them.
struct Site {
  const Config& config;
  Workers& workers;
  Storage& storage;
  Store& store;
};

}  // namespace bulkhead
