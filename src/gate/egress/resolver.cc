#include "gate/egress/resolver.h"

#include <ares.h>
#include <ifaddrs.h>
#include <netinet/in.h>
#include <sys/epoll.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/rollback.h"

namespace bulkhead::egress {
namespace {

using namespace std::chrono_literals;

constexpr auto kPatience = 15s;
constexpr int kFirstTryMilliseconds = 2000;
constexpr int kTries = 3;

struct Query {
  Tether::Handle sockets;  // An epoll of those that c-ares has open.
  std::optional<int> status;
  std::vector<IpAddress> addresses;
};

void AddAddress(const sockaddr* address, std::vector<IpAddress>& addresses) {
  if (address == nullptr) return;
  if (address->sa_family == AF_INET) {
    addresses.push_back(
        IpAddress::FromV4(&reinterpret_cast<const sockaddr_in*>(address)->sin_addr));
  } else if (address->sa_family == AF_INET6) {
    std::memcpy(addresses.emplace_back().bytes.data(),
                &reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr, sizeof(in6_addr));
  }
}

void OnSocket(void* context, ares_socket_t socket, int readable, int writable) {
  const int epoll = static_cast<Query*>(context)->sockets->get();
  epoll_event wanted{.events = (readable != 0 ? EPOLLIN : 0U) | (writable != 0 ? EPOLLOUT : 0U),
                     .data = {.fd = socket}};
  epoll_ctl(epoll, EPOLL_CTL_DEL, socket, nullptr);
  if (wanted.events != 0) epoll_ctl(epoll, EPOLL_CTL_ADD, socket, &wanted);
}

void OnAnswer(void* context, int status, int /*timeouts*/, ares_addrinfo* answer) {
  Query& query = *static_cast<Query*>(context);
  query.status = status;
  if (answer == nullptr) return;
  for (const auto* node = answer->nodes; node != nullptr; node = node->ai_next) {
    AddAddress(node->ai_addr, query.addresses);
  }
  ares_freeaddrinfo(answer);
}

// Without an event, c-ares still acts on its timeouts.
void Process(ares_channel channel, const Query& query) {
  epoll_event event{};
  epoll_wait(query.sockets->get(), &event, 1, 0);
  ares_process_fd(channel, (event.events & ~EPOLLOUT) != 0 ? event.data.fd : ARES_SOCKET_BAD,
                  (event.events & EPOLLOUT) != 0 ? event.data.fd : ARES_SOCKET_BAD);
}

Failure Unresolved(int status) {
  return Fail(Code::kUnavailable, "cannot resolve the name: {}", ares_strerror(status));
}

}  // namespace

Task<Result<std::vector<IpAddress>>> Resolve(Tether& tether, std::string host,
                                             std::optional<HostPort> server) {
  if (const std::optional<IpAddress> literal = IpAddress::Parse(host)) {
    co_return std::vector{*literal};
  }
  Query query;
  CO_ASSIGN_OR_RETURN(Fd epoll, Own(epoll_create1(EPOLL_CLOEXEC), "cannot resolve the name"));
  CO_ASSIGN_OR_RETURN(query.sockets, tether.Watch(std::move(epoll)));
  const Rollback close([&] { query.sockets->Close(); });

  std::string files_then_dns = "fb";
  ares_options options{};
  options.flags = ARES_FLAG_NOSEARCH | ARES_FLAG_NOALIASES;
  options.timeout = kFirstTryMilliseconds;
  options.tries = kTries;
  options.lookups = files_then_dns.data();
  options.sock_state_cb = OnSocket;
  options.sock_state_cb_data = &query;
  ares_channel channel = nullptr;
  int status = ares_init_options(&channel, &options,
                                 ARES_OPT_FLAGS | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES |
                                     ARES_OPT_LOOKUPS | ARES_OPT_DOMAINS | ARES_OPT_SOCK_STATE_CB);
  if (status != ARES_SUCCESS) co_return Unresolved(status);
  const Rollback destroy([&] { ares_destroy(channel); });
  if (server) status = ares_set_servers_ports_csv(channel, server->Text().c_str());
  if (status != ARES_SUCCESS) co_return Unresolved(status);

  // Sorting would connect a socket to each address before it has been judged.
  const ares_addrinfo_hints hints{.ai_flags = ARES_AI_NOSORT, .ai_family = AF_UNSPEC};
  ares_getaddrinfo(channel, host.c_str(), nullptr, &hints, OnAnswer, &query);
  const Clock::time_point deadline = Clock::now() + kPatience;
  while (!query.status && !tether.is_cut() && Clock::now() < deadline) {
    timeval longest{.tv_sec = 1};
    timeval next{};
    const timeval* wait = ares_timeout(channel, &longest, &next);
    co_await tether.Await(query.sockets, false,
                          Clock::now() + std::chrono::seconds(wait->tv_sec) +
                              std::chrono::microseconds(wait->tv_usec));
    if (!tether.is_cut()) Process(channel, query);
  }
  status = query.status.value_or(ARES_ETIMEOUT);
  if (query.addresses.empty()) co_return Unresolved(status == ARES_SUCCESS ? ARES_ENODATA : status);
  std::vector<IpAddress> ordered;
  std::ranges::copy_if(query.addresses, std::back_inserter(ordered), &IpAddress::is_v4);
  std::ranges::remove_copy_if(query.addresses, std::back_inserter(ordered), &IpAddress::is_v4);
  co_return ordered;
}

Result<std::vector<IpAddress>> OwnAddresses() {
  ifaddrs* first = nullptr;
  RETURN_IF_ERROR(Checked(getifaddrs(&first), "cannot list the host's own addresses"));
  std::vector<IpAddress> addresses;
  for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
    AddAddress(each->ifa_addr, addresses);
  }
  freeifaddrs(first);
  return addresses;
}

}  // namespace bulkhead::egress
