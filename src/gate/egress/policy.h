// What one sandbox may reach, and what a job may ask for. Pure.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "config/egress_config.h"
#include "model/host_rule.h"
#include "model/job_spec.h"
#include "wire/network_protocol.h"

namespace bulkhead::egress {

// A name whose plain HTTP the gateway sends elsewhere: a service, or Debian's hosts to a mirror.
struct Route {
  ServiceConfig upstream;
  std::string service;  // Empty for a mirror.
};

// It copies what it needs of the settings, so a reload changes nothing for a running sandbox.
class Policy {
 public:
  enum class Reach : uint8_t { kNothing, kPublic, kListedPrivateToo };

  static Policy ForDependencyStep(const JobSpec& spec, const EgressConfig& config);
  static Policy ForCommands(const JobSpec& spec, const EgressConfig& config);

  // From now on a private address can be reached only by a name that one of these entries, other
  // than *, stands for too, or as a mirror.
  void LimitPrivateTo(std::span<const std::string> entries, const EgressConfig& config);

  bool offline() const { return rules_.empty() && routes_.empty(); }
  // Without its services and mirrors.
  const EgressConfig& settings() const { return settings_; }

  // Hosts are normalised. `*` alone reaches no private address, not even a listed one.
  Reach ReachOf(const HostPort& server) const;
  const Route* RouteTo(const HostPort& server) const;
  std::vector<uint16_t> PortsOf(const std::string& host) const;

  // Those that point tools at the proxy and at mirrors. None if it is offline.
  const Variables& variables() const { return variables_; }
  wire::OpenProxy Opening() const;
  // "none", or the rules and mirrors, the same however they were spelt or ordered.
  json::value Describe() const;

 private:
  Policy(std::span<const std::string> allow, std::span<const std::string> services,
         const EgressConfig& config);
  void AddPreset(const Preset& preset, const EgressConfig& config);

  std::vector<HostRule> rules_;
  std::optional<std::vector<HostRule>> private_rules_;
  std::map<std::string, Route> routes_;
  std::map<std::string, std::string> mirrors_;
  EgressConfig settings_;
  Variables variables_;
};

// The `network` of a job's record.
json::value DescribeNetwork(const JobSpec& spec, const EgressConfig& config);

// The most that a tenant's jobs may ask for. In each list, a lone * stands for everything.
struct Ceiling {
  std::vector<std::string> allow;
  std::vector<std::string> prepare_allow;
  std::vector<std::string> services;
};

// For loading a tenant's settings. An error begins with the list's name.
Result<> ValidateCeiling(const Ceiling& ceiling, const EgressConfig& config);

// kForbidden, naming the entry, if the job asks for more than the ceiling or the server has.
Result<> CheckAgainstCeiling(const JobSpec& spec, const Ceiling& ceiling,
                             const EgressConfig& config);

}  // namespace bulkhead::egress
