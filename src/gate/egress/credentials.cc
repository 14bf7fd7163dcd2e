#include "gate/egress/credentials.h"

#include <fcntl.h>

#include <cstdlib>

#include "base/escape.h"
#include "base/fd.h"
#include "gate/egress/tls_trust.h"

namespace bulkhead::egress {
namespace {

constexpr size_t kMaxSecretBytes = 16 * 1024;

Result<std::string> ReadRaw(const HeaderSource& source) {
  if (source.kind == HeaderSource::Kind::kVariable) {
    const char* value = std::getenv(source.text.c_str());
    if (value != nullptr) return value;
    return Fail(Code::kUnavailable, "the daemon has no variable {}", Quoted(source.text));
  }
  ASSIGN_OR_RETURN(const Fd file, OpenPath(source.text, O_RDONLY | O_NONBLOCK));
  Result<std::string> content = ReadAll(file, kMaxSecretBytes);
  if (!content) return Within(Quoted(source.text), content.error());
  return content;
}

Result<> InSetting(std::string_view name, const auto& outcome) {
  return outcome ? Result<>() : Within(name, outcome.error());
}

}  // namespace

Result<std::string> ReadHeaderValue(const HeaderSource& source) {
  if (source.kind == HeaderSource::Kind::kText) return source.text;
  ASSIGN_OR_RETURN(std::string value, ReadRaw(source));
  if (value.starts_with("\xef\xbb\xbf")) value.erase(0, 3);
  value.erase(value.find_last_not_of(" \t\r\n") + 1);
  value.erase(0, value.find_first_not_of(" \t\r\n"));
  if (value.empty()) return Fail(Code::kInvalid, "{} is empty", Quoted(source.text));
  if (EscapeLine(value) != value) {
    return Fail(Code::kInvalid, "{} must hold one line of UTF-8 text", Quoted(source.text));
  }
  return value;
}

Result<> CheckCredentials(const EgressConfig& config) {
  if (config.proxy_authorization) {
    RETURN_IF_ERROR(
        InSetting("egress.proxy_authorization", ReadHeaderValue(*config.proxy_authorization)));
  }
  for (const auto& [name, service] : config.services) {
    for (const auto& [header, source] : service.headers) {
      RETURN_IF_ERROR(
          InSetting(fmt::format("services.{}.headers.{}", name, header), ReadHeaderValue(source)));
    }
    if (service.ca_file.empty()) continue;
    RETURN_IF_ERROR(
        InSetting(fmt::format("services.{}.ca_file", name), LoadTrust(service.ca_file)));
  }
  return {};
}

}  // namespace bulkhead::egress
