#include "api/e2b/notes.h"

#include "api/e2b/fields.h"

namespace bulkhead::api::e2b {
namespace {

constexpr size_t kTokenBytes = 24;

std::string_view TextIn(const json::object& notes, std::string_view name) {
  const json::value* value = notes.if_contains(name);
  if (value == nullptr || !value->is_string()) return {};
  return value->get_string();
}

}  // namespace

Notes Notes::Of(const Session& session) {
  const Fields fields(session.notes);
  return {.grants = GrantsOf(session),
          .template_name = fields.Text("template"),
          .metadata = fields.Pairs("metadata"),
          .network = {fields.Texts("allow_out"), fields.Texts("deny_out"),
                      fields.Flag("allow_internet").value_or(false)},
          .public_ports = fields.Flag("public_ports").value_or(false),
          .masked_host = fields.Child("network").Text("maskRequestHost"),
          .auto_resume_seconds = fields.Number("auto_resume_seconds", 0, UINT32_MAX).value_or(0),
          .idempotency_key = fields.Text("idempotency_key"),
          .request_hash = fields.Text("request_hash")};
}

json::object Notes::ToJson() const {
  json::object notes;
  json::array& listed = notes["grants"].emplace_array();
  for (const Grant& grant : grants) {
    listed.push_back(json::object{{"key_id", grant.key_id},
                                  {"access_token", grant.access_token},
                                  {"traffic_token", grant.traffic_token}});
  }
  notes["template"] = template_name;
  notes["metadata"] = bulkhead::ToJson(metadata);
  notes["allow_out"] = json::array(network.allow_out.begin(), network.allow_out.end());
  notes["deny_out"] = json::array(network.deny_out.begin(), network.deny_out.end());
  notes["allow_internet"] = network.allow_internet;
  notes["public_ports"] = public_ports;
  notes["network"].emplace_object()["maskRequestHost"] = masked_host;
  notes["auto_resume_seconds"] = auto_resume_seconds;
  notes["idempotency_key"] = idempotency_key;
  notes["request_hash"] = request_hash;
  return notes;
}

void Notes::IssueTokens(std::string key_id) {
  grants.push_back(
      {std::move(key_id), Hex(RandomBytes(kTokenBytes)), Hex(RandomBytes(kTokenBytes))});
}

const Grant* Notes::GrantOf(std::string_view key_id) const {
  const auto found = std::ranges::find(grants, key_id, &Grant::key_id);
  return found == grants.end() ? nullptr : &*found;
}

std::vector<Grant> GrantsOf(const Session& session) {
  std::vector<Grant> grants;
  const json::value* listed = session.notes.if_contains("grants");
  if (listed == nullptr || !listed->is_array()) return grants;
  for (const json::value& entry : listed->get_array()) {
    if (!entry.is_object()) continue;
    const auto text = [&](std::string_view name) {
      return std::string(TextIn(entry.get_object(), name));
    };
    grants.push_back({text("key_id"), text("access_token"), text("traffic_token")});
  }
  return grants;
}

bool HasIdempotencyKey(const Session& session, std::string_view key) {
  return TextIn(session.notes, "idempotency_key") == key;
}

bool IsSandbox(const Session& session) {
  return !session.is_snapshot && session.state != SessionState::kEnded &&
         session.notes.contains("grants");
}

std::string_view SnapshotName(const Session& snapshot) { return TextIn(snapshot.notes, "name"); }

json::object SnapshotNotes(std::string_view name) { return {{"name", name}}; }

}  // namespace bulkhead::api::e2b
