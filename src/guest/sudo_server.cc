#include "guest/sudo_server.h"

#include <algorithm>
#include <csignal>
#include <tuple>

#include "wire/packets.h"
#include "wire/sudo_protocol.h"

namespace bulkhead::guest {
namespace {

constexpr size_t kMaxClients = 64;

Result<wire::Exec> ReadRequest(const Fd& file) {
  ASSIGN_OR_RETURN(const struct stat info, Stat(file));
  if (!S_ISREG(info.st_mode) || info.st_size > wire::kMaxSudoRequestBytes)
    return SystemFailure(E2BIG, "");
  std::string bytes(static_cast<size_t>(info.st_size), '\0');
  RETURN_IF_ERROR(ReadAt(file, bytes, 0));
  ASSIGN_OR_RETURN(wire::Exec exec, wire::Decode<wire::Exec>(bytes));
  const auto is_agents = [](uint32_t id) { return id >= wire::kAgentId; };
  if (exec.arguments.empty() || exec.errand || exec.terminal || is_agents(exec.uid) ||
      is_agents(exec.gid) || std::ranges::any_of(exec.groups, is_agents)) {
    return SystemFailure(EINVAL, "");
  }
  return exec;
}

}  // namespace

Result<> SudoServer::Open() {
  ASSIGN_OR_RETURN(listener_, Own(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0),
                                  "cannot open a socket"));
  const wire::SudoAddress address;
  RETURN_IF_ERROR(
      Checked(bind(listener_.get(), address.get(), address.size()), "cannot offer sudo"));
  return Checked(listen(listener_.get(), SOMAXCONN), "cannot offer sudo");
}

void SudoServer::Watch(std::vector<pollfd>& watched) const {
  for (const Client& client : clients_)
    watched.push_back({.fd = client.socket.get(), .events = POLLIN});
  watched.push_back({.fd = clients_.size() < kMaxClients ? listener_.get() : -1, .events = POLLIN});
}

void SudoServer::OnReady(std::span<const pollfd> watched) {
  size_t index = 0;
  for (Client& client : clients_) {
    if (watched[index++].revents == 0) continue;
    const Result<> served = Serve(client);
    if (served) continue;
    const wire::Exited refusal{.failed_at = wire::StartStage::kSpawn,
                               .system_error = served.error().system_error};
    std::ignore = wire::Send(client.socket.get(), refusal);
    client.socket.Reset();
    if (client.child.pid != 0) SignalGroup(client.child.pid, SIGKILL);
  }
  clients_.remove_if([](const Client& client) { return !client.socket && client.child.pid == 0; });
  if (watched[index].revents == 0) return;
  Fd accepted(accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (accepted) clients_.push_back({std::move(accepted)});
}

Result<> SudoServer::Serve(Client& client) const {
  ASSIGN_OR_RETURN(auto packet, wire::Receive<wire::Kill>(client.socket.get()));
  if (!packet) return SystemFailure(EPIPE, "");
  if (client.child.pid != 0) {
    SignalGroup(client.child.pid, packet->message.signal);
    return {};
  }
  std::vector<Fd>& fds = packet->fds;
  if (fds.size() != wire::kSudoDescriptors) return SystemFailure(EINVAL, "");
  ASSIGN_OR_RETURN(const wire::Exec exec, ReadRequest(fds[3]));
  return SpawnOn(exec, {std::move(fds[0]), std::move(fds[1]), std::move(fds[2])}, bounds_,
                 client.child);
}

void SudoServer::OnExit(pid_t pid, int wait_status) {
  const auto client =
      std::ranges::find(clients_, pid, [](const Client& each) { return each.child.pid; });
  if (client == clients_.end()) return;
  std::ignore = wire::Send(client->socket.get(), DescribeExit(0, client->child, wait_status));
  clients_.erase(client);
}

}  // namespace bulkhead::guest
