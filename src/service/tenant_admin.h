// Changes the settings and the tenants while the daemon runs. A change that fails changes nothing.
#pragma once

#include "service/janitor.h"
#include "service/sessions.h"
#include "service/tokens.h"

namespace bulkhead {

class TenantAdmin {
 public:
  // `config` is the one that `site` shows.
  TenantAdmin(Site site, Config& config, JobRunner& runner, Sessions& sessions, Tokens& tokens,
              Janitor& janitor, Audit& audit)
      : site_(site),
        config_(config),
        runner_(runner),
        sessions_(sessions),
        tokens_(tokens),
        janitor_(janitor),
        audit_(audit) {}

  // Call it once before anything else, with the settings that the daemon started with.
  Task<Result<>> Configure(Config config);

  // Both refuse `local` and a tenant of the configuration file.
  Task<Result<>> Put(TenantId name, TenantPolicy policy);
  // Revokes its tokens, cancels its jobs and erases its data. Repeat it if it is interrupted.
  Task<Result<Collected>> Remove(TenantId name, std::string actor);

 private:
  Result<> CheckManaged(const TenantId& name) const;

  Site site_;
  Config& config_;
  JobRunner& runner_;
  Sessions& sessions_;
  Tokens& tokens_;
  Janitor& janitor_;
  Audit& audit_;
  Semaphore changing_{1};
  std::set<TenantId> leaving_;
};

}  // namespace bulkhead
