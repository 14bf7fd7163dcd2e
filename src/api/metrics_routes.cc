// Prometheus's text format. A tenant gets its own series, and the operator all.
#include "api/call.h"
#include "base/self.h"

namespace bulkhead::api {
namespace {

// Label values are tenants' names and words of our own, none of which needs escaping.
class Exposition {
 public:
  void Begin(std::string_view name, std::string_view type, std::string_view help) {
    name_ = fmt::format("bulkhead_{}", name);
    text_ += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help, type);
  }

  void Add(auto value, std::string_view labels = "", std::string_view suffix = "") {
    text_ += labels.empty() ? fmt::format("{}{} {}\n", name_, suffix, value)
                            : fmt::format("{}{}{{{}}} {}\n", name_, suffix, labels, value);
  }

  void Gauge(std::string_view name, std::string_view help, auto value) {
    Begin(name, "gauge", help);
    Add(value);
  }

  void Histograms(std::string_view name, std::string_view help,
                  const std::map<Queue, Histogram>& by_queue) {
    Begin(name, "histogram", help);
    for (const auto& [queue, histogram] : by_queue) {
      const std::string label = fmt::format(R"(queue="{}")", Name(queue));
      uint64_t count = 0;
      for (size_t i = 0; i < histogram.counts.size(); ++i) {
        count += histogram.counts.at(i);
        const std::string bound =
            i < Histogram::kBounds.size() ? fmt::format("{}", Histogram::kBounds.at(i)) : "+Inf";
        Add(count, fmt::format(R"({},le="{}")", label, bound), "_bucket");
      }
      Add(histogram.sum, label, "_sum");
      Add(count, label, "_count");
    }
  }

  const std::string& text() const { return text_; }

 private:
  std::string name_;
  std::string text_;
};

struct TenantFigures {
  std::string label;
  JobCounts counts;
  Resources reserved;
  uint64_t stored = 0;
  Tallies::OfTenant tally;
};

// Tenants with nothing to show are left out, so that thousands of idle ones cost no series.
Result<std::vector<TenantFigures>> GatherTenants(const Call& call) {
  Service& service = call.service;
  std::vector<TenantId> names{call.tenant};
  if (call.is_operator) {
    names.emplace_back();
    for (const auto& [name, entry] : service.tenants().roster()) {
      if (name != call.tenant) names.push_back(name);
    }
  }
  std::vector<TenantFigures> figures;
  const auto& tallies = service.tallies().tenants;
  for (const TenantId& name : names) {
    const auto tally = tallies.find(name);
    const JobCounts counts = service.runner().jobs().CountsOf(name);
    ASSIGN_OR_RETURN(const uint64_t stored, service.tenants().StoredBytes(name));
    if (name != call.tenant && tally == tallies.end() && counts.request_bytes + stored == 0)
      continue;
    figures.push_back({fmt::format(R"(tenant="{}")", name.text), counts,
                       service.runner().scheduler().ReservedBy(name), stored,
                       tally == tallies.end() ? Tallies::OfTenant() : tally->second});
  }
  return figures;
}

void ExposeTenants(Exposition& out, const std::vector<TenantFigures>& tenants) {
  const auto each = [&](std::string_view name, std::string_view type, std::string_view help,
                        auto value_of) {
    out.Begin(name, type, help);
    for (const TenantFigures& tenant : tenants) out.Add(value_of(tenant), tenant.label);
  };
  out.Begin("jobs", "gauge", "Unfinished jobs, by state.");
  for (const TenantFigures& tenant : tenants) {
    out.Add(tenant.counts.queued, tenant.label + R"(,state="queued")");
    out.Add(tenant.counts.running, tenant.label + R"(,state="running")");
    out.Add(tenant.counts.quarantined, tenant.label + R"(,state="quarantined")");
  }
  each("reserved_cpus", "gauge", "CPUs that jobs hold.",
       [](const auto& of) { return Cpus(of.reserved.millicpus); });
  each("reserved_memory_bytes", "gauge", "Memory that jobs hold, with their runtimes' overhead.",
       [](const auto& of) { return of.reserved.memory; });
  each("stored_bytes", "gauge", "What counts against max_stored.",
       [](const auto& of) { return of.stored; });
  each("jobs_accepted_total", "counter", "Jobs accepted.",
       [](const auto& of) { return of.tally.accepted; });
  each("cpu_seconds_total", "counter", "CPU time of finished jobs.",
       [](const auto& of) { return of.tally.cpu_seconds; });
  out.Begin("jobs_finished_total", "counter", "Jobs finished, by outcome.");
  for (const TenantFigures& tenant : tenants) {
    for (const auto& [outcome, count] : tenant.tally.finished) {
      out.Add(count, fmt::format(R"({},outcome="{}")", tenant.label, Name(outcome)));
    }
  }
  out.Begin("refusals_total", "counter", "Requests refused, by error code.");
  for (const TenantFigures& tenant : tenants) {
    for (const auto& [code, count] : tenant.tally.refused) {
      out.Add(count, fmt::format(R"({},code="{}")", tenant.label, CodeName(code)));
    }
  }
}

void ExposeHost(Exposition& out, const Call& call) {
  Service& service = call.service;
  const Resources& total = service.runner().scheduler().capacity().total;
  out.Begin("build_info", "gauge", "The daemon's version.");
  out.Add(1, fmt::format(R"(version="{}")", Version()));
  out.Gauge("capacity_cpus", "CPUs that jobs may hold in all.", Cpus(total.millicpus));
  out.Gauge("capacity_memory_bytes", "Memory that jobs and pools may hold in all.", total.memory);
  out.Gauge("pool_memory_bytes", "Memory that the pools are counted for.",
            service.runtimes().pooled_memory());
  out.Gauge("free_disk_bytes", "Free space on the state folder's disk.",
            service.storage().state().FreeBytes().value_or(0));
  out.Gauge("draining", "1 while the daemon takes no new work.",
            service.runner().CheckOpen() ? 0 : 1);
  out.Gauge("connections", "Open HTTP connections.", call.daemon.count_connections());
  out.Begin("pool_ready", "gauge", "Sandboxes that wait for a job.");
  for (const RuntimeClass name : kRuntimeClasses) {
    out.Add(service.runtimes().pool(name).CountReady(), fmt::format(R"(runtime="{}")", Name(name)));
  }
  out.Histograms("queue_seconds", "How long jobs waited to start.",
                 service.tallies().queue_seconds);
  out.Histograms("job_seconds", "From acceptance to the result.", service.tallies().total_seconds);
}

Task<Result<>> Metrics(const Call& call) {
  CO_ASSIGN_OR_RETURN(const std::vector<TenantFigures> tenants, GatherTenants(call));
  Exposition out;
  ExposeTenants(out, tenants);
  if (call.is_operator) ExposeHost(out, call);
  co_return co_await call.exchange.Respond(
      200, {{"Content-Type", "text/plain; version=0.0.4; charset=utf-8"}}, out.text());
}

constexpr Route kRoutes[] = {{"GET", "/metrics", Access::kTenant, "", Metrics}};

}  // namespace

std::span<const Route> MetricsRoutes() { return kRoutes; }

}  // namespace bulkhead::api
