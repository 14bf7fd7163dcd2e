#include "config/settings.h"

#include <algorithm>
#include <array>

#include "base/escape.h"
#include "model/host_name.h"
#include "model/limits.h"
#include "oci/reference.h"

namespace bulkhead {
namespace {

template <auto kField, auto kParse>
Result<> Set(Config& config, std::string_view text) {
  ASSIGN_OR_RETURN(config.*kField, kParse(text));
  return {};
}

template <auto kSection, auto kField, auto kParse>
Result<> SetIn(Config& config, std::string_view text) {
  ASSIGN_OR_RETURN((config.*kSection).*kField, kParse(text));
  return {};
}

Result<std::string> OneOf(std::string_view text, std::initializer_list<std::string_view> words) {
  if (std::ranges::count(words, text) > 0) return std::string(text);
  std::string listed;
  for (const std::string_view word : words) listed += fmt::format(", {}", word);
  return Fail(Code::kInvalid, "{} is not one of {}", Quoted(text), listed.substr(2));
}

Result<bool> Switch(std::string_view text) {
  ASSIGN_OR_RETURN(const std::string word, OneOf(text, {"true", "false"}));
  return word == "true";
}

Result<std::string> Platform(std::string_view text) {
  return OneOf(text, {"systrap", "ptrace", "kvm"});
}

Result<std::string> Accelerator(std::string_view text) { return OneOf(text, {"kvm", "tcg"}); }

Result<std::string> Line(std::string_view text) {
  if (!text.empty() && text.size() <= 1024 && EscapeLine(text) == text) return std::string(text);
  return Fail(Code::kInvalid, "{} is not a plain line of 1 to 1024 bytes", Quoted(text));
}

// The daemon's working folder is not the operator's.
Result<std::string> AbsolutePath(std::string_view text) {
  if (!text.starts_with('/')) return Fail(Code::kInvalid, "{} does not start with /", Quoted(text));
  return Line(text);
}

Result<std::string> Program(std::string_view text) {
  return text.contains('/') ? AbsolutePath(text) : Line(text);
}

Result<std::string> Domain(std::string_view text) {
  const Result<HostPort> domain = HostPort::Parse(text, 0);
  if (domain && !IpAddress::Parse(domain->host)) return domain->Text();
  return Fail(Code::kInvalid, "{} is not a name such as sandbox.example.com or localhost:8080",
              Quoted(text));
}

template <uint64_t kLeast>
Result<uint64_t> SizeFrom(std::string_view text) {
  return ParseSizeFrom(text, kLeast);
}

template <uint64_t kLeast, uint64_t kMost>
Result<uint64_t> CountBetween(std::string_view text) {
  return ParseCountBetween(text, kLeast, kMost);
}

Result<std::optional<std::chrono::milliseconds>> SpanOrNever(std::string_view text) {
  if (text == "never") return std::nullopt;
  const Result<std::chrono::milliseconds> span = ParseTimeout(text);
  if (span) return *span;
  return Fail(Code::kInvalid, R"({}; "never" keeps everything)", span.error().message);
}

Result<> AddPlainHttp(Config& config, std::string_view text) {
  ASSIGN_OR_RETURN(config.images.plain_http.emplace_back(), oci::ParseRegistry(text));
  return {};
}

// To add a key: a field in Config, a row here, and a row in docs/configuration.md.
constexpr auto kSettings = std::to_array<Setting>({
    {"capacity.cpus", Set<&Config::capacity_millicpus, ParseCpus>},
    {"capacity.memory", Set<&Config::capacity_memory, SizeFrom<6 * kMiB>>},
    {"capacity.disk", Set<&Config::capacity_disk, SizeFrom<kMiB>>},
    {"capacity.interactive_cpus", Set<&Config::interactive_millicpus, ParseCpusOrZero>},
    {"capacity.interactive_memory", Set<&Config::interactive_memory, ParseSize>},
    {"storage.layer_cache", Set<&Config::layer_cache, ParseSize>},
    {"storage.min_free_disk", Set<&Config::min_free_disk, ParseSize>},
    {"storage.max_input", Set<&Config::max_input, SizeFrom<kKiB>>},
    {"storage.max_input_files", Set<&Config::max_input_files, CountBetween<1, 10'000'000>>},
    {"storage.retention", Set<&Config::retention, SpanOrNever>},
    {"storage.audit_retention", Set<&Config::audit_retention, SpanOrNever>},
    {"images.pull_on_first_use", SetIn<&Config::images, &ImagesConfig::pull_on_first_use, Switch>},
    {"images.plain_http", AddPlainHttp, true},
    {"images.auth_file", SetIn<&Config::images, &ImagesConfig::auth_file, AbsolutePath>},
    {"images.ca_file", SetIn<&Config::images, &ImagesConfig::ca_file, AbsolutePath>},
    {"images.proxy", SetIn<&Config::images, &ImagesConfig::proxy, Line>},
    {"server.idle_exit", Set<&Config::idle_exit, ParseTimeout>},
    {"server.stop_timeout", Set<&Config::stop_timeout, ParseTimeout>},
    {"server.drain_timeout", Set<&Config::drain_timeout, ParseDuration>},
    {"server.domain", Set<&Config::domain, Domain>},
    {"server.tls_cert", Set<&Config::tls_cert, Line>},
    {"server.tls_key", Set<&Config::tls_key, Line>},
    {"runtime.container.pool",
     SetIn<&Config::container, &ClassConfig::pool, CountBetween<0, 1024>>},
    {"runtime.container.apparmor_profile",
     SetIn<&Config::container, &ClassConfig::apparmor_profile, Line>},
    {"runtime.container.selinux_label",
     SetIn<&Config::container, &ClassConfig::selinux_label, Line>},
    {"runtime.gvisor.pool", SetIn<&Config::gvisor, &ClassConfig::pool, CountBetween<0, 1024>>},
    {"runtime.gvisor.apparmor_profile",
     SetIn<&Config::gvisor, &ClassConfig::apparmor_profile, Line>},
    {"runtime.gvisor.selinux_label", SetIn<&Config::gvisor, &ClassConfig::selinux_label, Line>},
    {"runtime.gvisor.path", SetIn<&Config::gvisor, &GvisorConfig::path, Program>},
    {"runtime.gvisor.platform", SetIn<&Config::gvisor, &GvisorConfig::platform, Platform>},
    {"runtime.gvisor.directfs", SetIn<&Config::gvisor, &GvisorConfig::directfs, Switch>},
    {"runtime.microvm.pool", SetIn<&Config::microvm, &ClassConfig::pool, CountBetween<0, 1024>>},
    {"runtime.microvm.apparmor_profile",
     SetIn<&Config::microvm, &ClassConfig::apparmor_profile, Line>},
    {"runtime.microvm.selinux_label", SetIn<&Config::microvm, &ClassConfig::selinux_label, Line>},
    {"runtime.microvm.path", SetIn<&Config::microvm, &MicrovmConfig::path, Program>},
    {"runtime.microvm.kernel", SetIn<&Config::microvm, &MicrovmConfig::kernel, AbsolutePath>},
    {"runtime.microvm.accelerator",
     SetIn<&Config::microvm, &MicrovmConfig::accelerator, Accelerator>},
    {"runtime.microvm.snapshots", SetIn<&Config::microvm, &MicrovmConfig::snapshots, Switch>},
    {"runtime.microvm.disk_rate",
     SetIn<&Config::microvm, &MicrovmConfig::disk_rate, SizeFrom<kMiB>>},
    {"runtime.microvm.disk_iops",
     SetIn<&Config::microvm, &MicrovmConfig::disk_iops, CountBetween<10, 10'000'000>>},
});

}  // namespace

std::span<const Setting> Settings() { return kSettings; }

Result<uint64_t> ParseCpus(std::string_view text) {
  Limits limits;
  RETURN_IF_ERROR(SetLimit(limits, "cpus", text));
  return limits.millicpus;
}

Result<uint64_t> ParseCpusOrZero(std::string_view text) {
  return ParseNumber(text) == 0.0 ? 0 : ParseCpus(text);
}

}  // namespace bulkhead
