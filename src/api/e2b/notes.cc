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
  return {.key_id = fields.Text("key_id"),
          .access_token = fields.Text("access_token"),
          .traffic_token = fields.Text("traffic_token"),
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
  notes["key_id"] = key_id;
  notes["access_token"] = access_token;
  notes["traffic_token"] = traffic_token;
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

void Notes::IssueTokens(std::string key) {
  key_id = std::move(key);
  access_token = Hex(RandomBytes(kTokenBytes));
  traffic_token = Hex(RandomBytes(kTokenBytes));
}

Secrets SecretsOf(const Session& session) {
  return {TextIn(session.notes, "key_id"), TextIn(session.notes, "access_token"),
          TextIn(session.notes, "traffic_token")};
}

bool HasIdempotencyKey(const Session& session, std::string_view key) {
  return TextIn(session.notes, "idempotency_key") == key;
}

bool IsSandbox(const Session& session) {
  return !session.is_snapshot && session.state != SessionState::kEnded &&
         !TextIn(session.notes, "access_token").empty();
}

std::string_view SnapshotName(const Session& snapshot) { return TextIn(snapshot.notes, "name"); }

json::object SnapshotNotes(std::string_view name) { return {{"name", name}}; }

}  // namespace bulkhead::api::e2b
