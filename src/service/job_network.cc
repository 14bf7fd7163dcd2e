#include "service/job_network.h"

#include <algorithm>

#include "gate/egress/gateway.h"

namespace bulkhead {

std::shared_ptr<const egress::Policy> NetworkPolicyOf(const Site& site, const Job& job,
                                                      bool is_dependency_step) {
  const EgressConfig& config = site.config.egress;
  egress::Policy network = is_dependency_step ? egress::Policy::ForDependencyStep(job.spec, config)
                                              : egress::Policy::ForCommands(job.spec, config);
  // Or a tenant that may reach "*" could dial a private service, and go around its rules.
  if (job.result.tenant != kLocalTenant && !network.offline()) {
    const Policy policy =
        site.tenants.PolicyOf(job.result.tenant).value_or(std::make_shared<TenantPolicy>());
    network.LimitPrivateTo(is_dependency_step ? policy->prepare_allow : policy->allow, config);
  }
  return std::make_shared<egress::Policy>(std::move(network));
}

JobNetwork::JobNetwork(Site site, const Job& job, std::shared_ptr<const egress::Policy> policy,
                       bool is_dependency_step, const std::shared_ptr<GuestLink>& guest)
    : is_dependency_step_(is_dependency_step) {
  const JobResult& result = job.result;
  if (!policy->offline()) guest->SendNetwork(policy->Opening());
  const LogRateLimit rate(policy->settings().max_rate);
  gateway_ = std::make_shared<egress::Gateway>(
      egress::Passage{site.workers,
                      std::move(policy),
                      {result.tenant.text, result.id.text, result.generation},
                      {job.spec.limits.max_network - result.usage.network_bytes, rate},
                      egress::Tally(is_dependency_step),
                      [&tenants = site.tenants, tenant = result.tenant] {
                        return tenants.ClaimConnection(tenant);
                      }},
      StreamHub::Link{[guest](wire::NetworkMessage said) { guest->SendNetwork(std::move(said)); },
                      [guest] { return guest->said().congested(); }});
  guest->HandleNetwork([gateway = gateway_](const auto& said) { return gateway->Receive(said); },
                       [gateway = gateway_] { gateway->OnRoom(); });
}

void JobNetwork::Stop() { gateway_->Stop(); }

void JobNetwork::Replace(std::shared_ptr<const egress::Policy> policy) {
  gateway_->Replace(std::move(policy));
}

Result<std::shared_ptr<Pipe>> JobNetwork::Reach(uint16_t port, size_t most) {
  return gateway_->Reach(port, most);
}

const egress::Policy& JobNetwork::policy() const { return *gateway_->passage().policy; }

void JobNetwork::Report(const StepResult* failed, JobResult& result) const {
  const egress::Passage& passage = gateway_->passage();
  result.usage.network_bytes += passage.meter.used;
  std::ranges::move(passage.tally.Counts(), std::back_inserter(result.egress));
  std::vector<std::string> warnings = passage.tally.Warnings();
  // pip is told that there is no index, so it asks for nothing that could be refused.
  if (failed != nullptr && warnings.empty() && passage.policy->offline()) {
    const auto advice = egress::SuggestPreset(failed->command, is_dependency_step_);
    if (advice) warnings.push_back(*advice);
  }
  std::ranges::move(warnings, std::back_inserter(result.warnings));
}

}  // namespace bulkhead
