#include "config/template_keys.h"

#include <array>

#include "base/escape.h"
#include "base/spelling.h"

namespace bulkhead {

Result<> SetTemplateKey(Template& entry, std::string_view key, const json::value& value) {
  constexpr auto kKeys = std::to_array<std::string_view>({"image", "runtime", "limits", "env"});
  if (std::ranges::count(kKeys, key) == 0) {
    return Fail(Code::kInvalid, "unknown key {}; did you mean {}?", Quoted(key),
                NearestWord(key, kKeys));
  }
  // Each is a job's field of the same name, and is held to the same rules.
  json::object body{{"command", json::array{"true"}}};
  body[key] = value;
  ASSIGN_OR_RETURN(JobSpec spec, ParseJobSpec(body));
  if (value.is_null()) return Fail(Code::kInvalid, "{} cannot be a date or a time", key);
  if (key == "image") entry.image = std::move(spec.image);
  if (key == "runtime") entry.runtime = spec.runtime;
  if (key == "env") entry.env = std::move(spec.env);
  if (key == "limits" && value.is_object()) {
    for (const auto& limit : value.get_object()) {
      ASSIGN_OR_RETURN(entry.limits[limit.key()], AmountText(limit.value()));
    }
  }
  return {};
}

}  // namespace bulkhead
