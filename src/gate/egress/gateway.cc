#include "gate/egress/gateway.h"

#include "gate/egress/connection.h"

namespace bulkhead::egress {

Result<> Gateway::Receive(const wire::NetworkMessage& message) {
  if (stopped_) return {};
  if (const auto* connect = std::get_if<wire::Connect>(&message)) return Accept(*connect);
  const auto* lookup = std::get_if<wire::Lookup>(&message);
  if (lookup == nullptr) return hub_.Receive(message);
  Answer(*lookup);
  return {};
}

void Gateway::Stop() {
  stopped_ = true;
  for (const auto& [connection, held] : connections_) connection->Cut();
  hub_.CutAll();
}

void Gateway::Replace(std::shared_ptr<const Policy> policy) {
  for (const auto& [connection, held] : connections_) connection->Cut();
  passage_.policy = std::move(policy);
}

Result<std::shared_ptr<Pipe>> Gateway::Reach(uint16_t port, size_t most) {
  if (stopped_) return Fail(Code::kConflict, "the sandbox has stopped");
  if (hub_.CountOpened() >= most)
    return Fail(Code::kBusy, "{} connections into the sandbox are open", most);
  struct Held {
    std::shared_ptr<Gateway> gateway;
    std::shared_ptr<const void> place;
    std::unique_ptr<Stream> stream;
  };
  ASSIGN_OR_RETURN(std::shared_ptr<const void> place, passage_.admit ? passage_.admit() : nullptr);
  const auto held = std::make_shared<Held>(shared_from_this(), std::move(place), hub_.Open(port));
  return std::shared_ptr<Pipe>(held, held->stream.get());
}

Result<> Gateway::Accept(const wire::Connect& connect) {
  ASSIGN_OR_RETURN(std::unique_ptr<Stream> stream, hub_.Accept(connect));
  std::optional<HostPort> server;
  if (!connect.host.empty()) {
    Result<std::string> host = NormaliseHost(connect.host);
    if (!host || connect.port == 0) return Fail(Code::kInvalid, "it relayed a malformed name");
    server = {std::move(*host), connect.port};
  }
  const uint64_t most = passage_.policy->settings().max_connections;
  if (connections_.size() >= most) {
    passage_.tally.Count(
        {Ruling::kMaxConnections, server.value_or(HostPort{}),
         fmt::format("the job has {} open, which is egress.max_connections", most)});
    return {};
  }
  Result<std::shared_ptr<const void>> place = passage_.admit ? passage_.admit() : nullptr;
  if (!place) {
    passage_.tally.Count(
        {Ruling::kMaxConnections, server.value_or(HostPort{}), place.error().message});
    return {};
  }
  const auto connection = std::make_shared<Connection>(passage_, std::move(stream));
  connections_[connection.get()] = {connection, std::move(*place)};
  Spawn(passage_.workers.loop(),
        Serve(shared_from_this(), passage_.policy, connection.get(), std::move(server)));
  return {};
}

// A connection that Replace has cut may still point into the policy that it began with.
Task<> Gateway::Serve(std::shared_ptr<Gateway> self, std::shared_ptr<const Policy> /*policy*/,
                      Connection* connection, std::optional<HostPort> server) {
  co_await connection->Serve(std::move(server));
  self->connections_.erase(connection);
}

// From policy alone. Only a connection makes the host resolve a name.
void Gateway::Answer(const wire::Lookup& lookup) {
  wire::LookupAnswer answer;
  if (const Result<std::string> host = NormaliseHost(lookup.name)) {
    answer.ports = passage_.policy->PortsOf(*host);
    if (answer.ports.empty() && lookup.counts) passage_.tally.Count({Ruling::kNotListed, {*host}});
  } else if (lookup.counts) {
    passage_.tally.Count({Ruling::kMalformed, {}, "it looked up a malformed name"});
  }
  hub_.Send(std::move(answer));
}

}  // namespace bulkhead::egress
