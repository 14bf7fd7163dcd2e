// One request to E2B's control plane, as its handler gets it.
#pragma once

#include <span>

#include "api/e2b/fields.h"
#include "api/e2b/memory.h"
#include "api/e2b/notes.h"
#include "api/e2b/replies.h"

namespace bulkhead::api::e2b {

struct ControlCall : Call {
  Memory& memory;
  std::string key_id;

  Sessions& sessions() const { return service.sessions(); }
  // The one that the first operand names.
  Result<Sessions::Ref> FindSandbox() const;
  // By id or name. Null if the tenant has none.
  Sessions::Ref FindSnapshot(const std::string& name) const;
  Task<Result<Fields>> ReadFields() const;
  // The field `timeout`, or E2B's default as far as the tenant may have it.
  std::chrono::milliseconds LifetimeIn(const Fields& fields) const;

  // With this call's key's tokens for it.
  json::object Handle(const Session& session) const;
  json::object Info(const Session& session) const;
  // Gives this call's key tokens of its own for the sandbox, unless it has some.
  Task<Result<>> Adopt(Sessions::Ref session) const;
  Task<Result<>> SendNothing() const { return exchange.Respond(204, {}, ""); }
};

// Rounded up, since clients take only whole numbers.
uint64_t CpuCount(const Session& session);
json::object SnapshotInfo(const Session& snapshot);

struct ControlRoute {
  std::string_view method;
  std::string_view path;  // As for Route.
  Task<Result<>> (*handler)(const ControlCall&);
};

std::span<const ControlRoute> CreationRoutes();
std::span<const ControlRoute> LifecycleRoutes();
std::span<const ControlRoute> ListRoutes();

}  // namespace bulkhead::api::e2b
