#include "service/audit.h"

#include "base/log.h"

namespace bulkhead {
namespace {

constexpr auto kRefusalWindow = std::chrono::minutes(1);
constexpr size_t kRefusalsPerWindow = 100;

}  // namespace

AuditRecord AuditEntry(AuditEvent event, TenantId tenant, std::string actor, std::string detail,
                       JobId job) {
  return {UnixMilliseconds(), std::string(kAuditEventNames.at(std::to_underlying(event))),
          std::move(tenant),  std::move(actor),
          std::move(job),     std::move(detail)};
}

void Audit::Note(AuditRecord entry) {
  WriteLogLine("audit", entry.detail,
               {{"event", entry.event},
                {"tenant", entry.tenant.text},
                {"actor", entry.actor},
                {"job", entry.job.text}});
  store_.Submit([entry = std::move(entry)](Records& records) { return records.InsertAudit(entry); },
                LogIfError);
}

void Audit::NoteRefusal(const TenantId& tenant, std::string actor, std::string detail) {
  Allowance& allowance = allowances_[tenant];
  if (const Clock::time_point now = Clock::now(); now - allowance.renewed >= kRefusalWindow) {
    allowance.renewed = now;
    allowance.spent = 0;
  }
  if (++allowance.spent > kRefusalsPerWindow) {
    ++allowance.left_out;
    return;
  }
  if (const size_t left_out = std::exchange(allowance.left_out, 0)) {
    detail += fmt::format(" ({} earlier refusals were not recorded)", left_out);
  }
  Note(AuditEntry(AuditEvent::kRefused, tenant, std::move(actor), std::move(detail)));
}

}  // namespace bulkhead
