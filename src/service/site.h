#pragma once

#include "config/config.h"
#include "loop/workers.h"
#include "store/storage.h"
#include "store/store.h"

namespace bulkhead {

class Tenants;

// What every part of the service works with. All of it outlives them.
struct Site {
  // A reload assigns to it: keep no reference into it across a co_await, or on another thread.
  const Config& config;
  Workers& workers;
  Storage& storage;
  Store& store;
  Tenants& tenants;
};

}  // namespace bulkhead
