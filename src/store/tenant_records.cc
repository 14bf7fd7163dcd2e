// The queries of Records for tenants, their tokens and sessions, and the audit trail.
#include <sqlite3.h>

#include "store/database.h"
#include "store/records.h"

namespace bulkhead {
namespace {

// These read the columns in the order of schema.h.
TokenRecord ReadToken(const Row& row) {
  return {row.Text(0), {row.Text(1)}, row.Text(2), row.Integer(3) != 0};
}
TenantRecord ReadTenant(const Row& row) { return {{row.Text(0)}, row.Text(1)}; }
SessionRecord ReadSession(const Row& row) { return {{row.Text(0)}, row.Text(1), row.Text(2)}; }
AuditRecord ReadAudit(const Row& row) {
  return {row.Integer(1), row.Text(2), {row.Text(3)}, row.Text(4),
          {row.Text(5)},  row.Text(6), row.Integer(0)};
}

}  // namespace

Result<> Records::InsertToken(const TokenRecord& token) {
  return database_->Run("INSERT INTO tokens VALUES (?, ?, ?, ?)",
                        {token.id, token.tenant, token.hash, token.is_operator});
}

Result<> Records::DeleteToken(std::string_view id) {
  return database_->Run("DELETE FROM tokens WHERE id = ?", {id});
}

Result<std::optional<TokenRecord>> Records::GetToken(std::string_view id) const {
  return database_->One(ReadToken, "SELECT * FROM tokens WHERE id = ?", {id});
}

Result<std::vector<TokenRecord>> Records::FindTokensByHashPrefix(std::string_view prefix) const {
  return database_->All(ReadToken, "SELECT * FROM tokens WHERE hash >= ?1 AND hash < ?1 || '~'",
                        {prefix});
}

Result<std::vector<TokenRecord>> Records::ListTokens() const {
  return database_->All(ReadToken, "SELECT * FROM tokens ORDER BY id");
}

Result<> Records::PutTenant(const TenantRecord& tenant) {
  return database_->Run("REPLACE INTO tenants VALUES (?, ?)", {tenant.name, tenant.policy});
}

Result<bool> Records::DeleteTenant(const TenantId& name) {
  RETURN_IF_ERROR(database_->Run("DELETE FROM tenants WHERE name = ?", {name}));
  RETURN_IF_ERROR(database_->Run("DELETE FROM tokens WHERE tenant = ?", {name}));
  return sqlite3_changes64(database_->handle()) > 0;
}

Result<std::vector<TenantRecord>> Records::ListTenants() const {
  return database_->All(ReadTenant, "SELECT * FROM tenants ORDER BY name");
}

Result<> Records::PutSession(const SessionRecord& session) {
  return database_->Run("REPLACE INTO sessions VALUES (?, ?, ?)",
                        {session.tenant, session.id, session.state});
}

Result<> Records::DeleteSession(const TenantId& tenant, std::string_view id) {
  return database_->Run("DELETE FROM sessions WHERE tenant = ? AND id = ?", {tenant, id});
}

Result<std::vector<SessionRecord>> Records::ListSessions() const {
  return database_->All(ReadSession, "SELECT * FROM sessions");
}

Result<> Records::InsertAudit(const AuditRecord& entry) {
  return database_->Run(
      "INSERT INTO audit VALUES (NULL, ?, ?, ?, ?, ?, ?)",
      {entry.time, entry.event, entry.tenant, entry.actor, entry.job, entry.detail});
}

Result<size_t> Records::DeleteAuditBefore(int64_t time, size_t most) {
  RETURN_IF_ERROR(database_->Run(
      "DELETE FROM audit WHERE time < ? AND sequence < (SELECT min(sequence) FROM audit) + ?",
      {time, most}));
  return static_cast<size_t>(sqlite3_changes64(database_->handle()));
}

Result<std::vector<AuditRecord>> Records::ListAudit(const AuditQuery& query) const {
  return database_->All(ReadAudit,
                        "SELECT * FROM audit WHERE sequence < ?1 AND ?2 IN ('', tenant) "
                        "AND ?3 IN ('', event) AND ?4 IN ('', job) ORDER BY sequence DESC LIMIT ?5",
                        {query.after, query.tenant, query.event, query.job, query.limit});
}

}  // namespace bulkhead
