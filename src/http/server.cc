#include "http/server.h"

#include <arpa/inet.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <list>
#include <vector>

#include "base/log.h"
#include "http/connection.h"
#include "http/request_parser.h"

namespace bulkhead::http {
namespace {

constexpr size_t kHeadPieceBytes = 4096;
constexpr auto kAcceptRetry = std::chrono::milliseconds(20);
constexpr auto kReportInterval = std::chrono::seconds(10);
// One part in this many of the connections may be closed at each retry. One at a time would leave
// a client waiting for over a minute behind a full backlog.
constexpr size_t kEvictedShare = 16;

std::string IpAddress(const sockaddr_storage& peer) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (peer.ss_family == AF_INET) {
    const in_addr& address = reinterpret_cast<const sockaddr_in&>(peer).sin_addr;
    inet_ntop(AF_INET, &address, text.data(), text.size());
  } else if (peer.ss_family == AF_INET6) {
    const in6_addr& address = reinterpret_cast<const sockaddr_in6&>(peer).sin6_addr;
    const bool is_v4 = IN6_IS_ADDR_V4MAPPED(&address);
    inet_ntop(is_v4 ? AF_INET : AF_INET6, &address.s6_addr[is_v4 ? 12 : 0], text.data(),
              text.size());
  }
  return text.data();
}

Result<int> SocketOption(const Fd& socket, int name) {
  int value = 0;
  socklen_t size = sizeof value;
  RETURN_IF_ERROR(Checked(getsockopt(socket.get(), SOL_SOCKET, name, &value, &size),
                          "cannot inspect the listener"));
  return value;
}

// `tls` is what the connection has yet to start, if any.
Task<Result<>> ReadHead(Connection& connection, std::shared_ptr<const ServerTls> tls,
                        RequestParser& parser, Clock::time_point deadline) {
  if (tls) {
    const Result<bool> started = co_await connection.StartTls(*tls, deadline);
    if (!started) co_return Fail(Code::kUnavailable, "{}", started.error().message);
    if (!*started) co_return Fail(Code::kInvalid, "this port speaks only TLS; use https://");
  }
  while (!parser.has_head()) {
    CO_ASSIGN_OR_RETURN(const RequestParser::Step step, parser.Parse(connection.input()));
    connection.Consume(step.consumed);
    if (step.consumed > 0) continue;
    CO_RETURN_IF_ERROR(co_await connection.Receive(kHeadPieceBytes, deadline));
  }
  co_return Result<>();
}

Task<> RefuseHead(Exchange& exchange, Error error) {
  if (error.code == Code::kTooLarge) {
    std::ignore = co_await exchange.RespondError(431, CodeName(error.code), error.message);
  } else {
    std::ignore = co_await exchange.RespondError(std::move(error));
  }
}

}  // namespace

// Shared with the tasks that it starts, which may outlive the Server.
class Server::State : public std::enable_shared_from_this<State> {
 public:
  State(Executor loop, ServerOptions options, Handler handler)
      : loop_(std::move(loop)), options_(std::move(options)), handler_(std::move(handler)) {}

  Result<> Accept(Fd socket) {
    ASSIGN_OR_RETURN(const int listening, SocketOption(socket, SO_ACCEPTCONN));
    if (listening == 0) return Fail(Code::kInvalid, "the server's socket is not listening");
    ASSIGN_OR_RETURN(const int domain, SocketOption(socket, SO_DOMAIN));
    RETURN_IF_ERROR(SetNonBlocking(socket));
    ASSIGN_OR_RETURN(auto hangups, HangupWatch::Create(loop_, domain != AF_UNIX));
    ASSIGN_OR_RETURN(auto registered, Register(loop_, std::move(socket)));
    StopAccepting();
    listener_ = std::make_shared<Listener>(
        Listener{std::move(registered), std::move(hangups), domain == AF_UNIX});
    accepting_ = keeping_alive_ = true;
    Spawn(loop_, AcceptClients(shared_from_this(), listener_));
    return {};
  }

  void UseTls(std::shared_ptr<const ServerTls> tls) { tls_ = std::move(tls); }

  void StopAccepting() {
    const std::shared_ptr<Listener> listener = std::exchange(listener_, nullptr);
    if (!listener) return;
    accepting_ = keeping_alive_ = false;
    // This refuses new clients and keeps the backlog, so that none can slip in after the last
    // accept and be dropped unanswered. On TCP it would reset the backlog.
    if (listener->is_unix) shutdown(listener->socket.native_handle(), SHUT_RD);
    for (int taken = 0; taken <= SOMAXCONN && AcceptOne(*listener); ++taken) {
    }
    listener->socket.close();
  }

  void CloseIdle() {
    for (const Client& client : clients_) {
      if (client.idle && !client.connection->HasPendingInput()) client.connection->CancelReceive();
    }
  }

  void Abandon() {
    count_changed_ = nullptr;
    abandoned_ = true;
    StopAccepting();
    for (const Client& client : clients_) client.connection->Cut();
  }

  size_t connection_count() const { return clients_.size(); }
  void OnConnectionCount(std::function<void(size_t)> changed) {
    count_changed_ = std::move(changed);
  }

 private:
  struct Listener {
    asio::posix::stream_descriptor socket;
    std::shared_ptr<HangupWatch> hangups;
    bool is_unix;
  };
  struct Client {
    std::shared_ptr<Connection> connection;
    std::shared_ptr<const ServerTls> tls_to_start;
    bool idle = false;
  };

  static Task<> AcceptClients(std::shared_ptr<State> self, std::shared_ptr<Listener> listener) {
    Clock::time_point next_report;
    while (self->listener_ == listener) {
      boost::system::error_code closed;
      co_await listener->socket.async_wait(asio::posix::descriptor_base::wait_read,
                                           asio::redirect_error(asio::use_awaitable, closed));
      if (self->listener_ != listener) break;
      const Result<> accepted = self->AcceptIfRoom(*listener);
      const int number = accepted ? 0 : accepted.error().system_error;
      const bool has_room = accepted || number == EAGAIN || number == ECONNABORTED;
      // Otherwise a stream of requests could hold a connection without ever being idle or slow.
      self->keeping_alive_ = has_room && self->accepting_;
      if (has_room) continue;
      // Out of connections, descriptors or memory. The client stays in the backlog meanwhile.
      if (Clock::now() >= next_report) {
        LogIfError(accepted);
        next_report = Clock::now() + kReportInterval;
      }
      self->CloseIdle();
      self->CutDawdlers();
      co_await Sleep(kAcceptRetry);
    }
  }

  void CutDawdlers() {
    const Clock::time_point latest = Clock::now() - options_.crowded_grace;
    std::vector<Connection*> dawdlers;
    for (const Client& client : clients_) {
      if (client.connection->dawdling_since() <= latest) dawdlers.push_back(&*client.connection);
    }
    std::ranges::sort(dawdlers, {}, &Connection::dawdling_since);
    dawdlers.resize(std::min(dawdlers.size(), 1 + clients_.size() / kEvictedShare));
    for (Connection* connection : dawdlers) connection->Cut();
  }

  Result<> AcceptIfRoom(Listener& listener) {
    if (clients_.size() < options_.max_connections) return AcceptOne(listener);
    return Fail(Code::kBusy, "clients are waiting, since {} connections are open", clients_.size());
  }

  Result<> AcceptOne(Listener& listener) {
    sockaddr_storage peer{};
    socklen_t size = sizeof peer;
    ASSIGN_OR_RETURN(
        Fd socket, Own(accept4(listener.socket.native_handle(), reinterpret_cast<sockaddr*>(&peer),
                               &size, SOCK_CLOEXEC | SOCK_NONBLOCK),
                       "cannot accept a connection"));
    ASSIGN_OR_RETURN(auto registered, Register(loop_, std::move(socket)));
    clients_.push_front(
        {std::make_shared<Connection>(std::move(registered), listener.hangups, IpAddress(peer)),
         tls_});
    Spawn(loop_, Serve(shared_from_this(), clients_.begin()));
    ReportCount();
    return {};
  }

  static Task<> Serve(std::shared_ptr<State> self, std::list<Client>::iterator client) {
    while (co_await self->ServeRequest(*client) && co_await self->AwaitNextRequest(*client)) {
    }
    self->clients_.erase(client);
    self->ReportCount();
  }

  // Both return whether the connection goes on.
  Task<bool> ServeRequest(Client& client) {
    Connection& connection = *client.connection;
    RequestParser parser(options_.max_head_bytes);
    connection.SetDawdling(true);
    Result<> head = co_await ReadHead(connection, std::move(client.tls_to_start), parser,
                                      DeadlineAfter(options_.head_timeout));
    connection.SetDawdling(false);
    if (abandoned_ || connection.is_cut() || (!head && head.error().code == Code::kUnavailable))
      co_return false;
    Exchange exchange(connection, parser, options_, keeping_alive_);
    co_await (head ? handler_(exchange) : RefuseHead(exchange, std::move(head.error())));
    connection.UnwatchHangup();
    if (!exchange.begun()) {
      std::ignore = co_await exchange.RespondError(
          Fail(Code::kInternal, "the request was left without an answer").error());
    }
    if (exchange.reusable()) co_return true;
    if (exchange.ended()) connection.EndTls();
    if (!parser.done() || !connection.input().empty() || connection.HasPendingInput()) {
      connection.SetDawdling(true);
      co_await connection.Linger(DeadlineAfter(options_.linger_timeout));
    }
    co_return false;
  }

  Task<bool> AwaitNextRequest(Client& client) const {
    Connection& connection = *client.connection;
    if (!connection.input().empty()) co_return true;
    // A response that began before StopAccepting could not announce the end.
    if (!accepting_ && !connection.HasPendingInput()) {
      connection.EndTls();
      co_return false;
    }
    client.idle = true;
    connection.SetDawdling(true);
    const Result<> received =
        co_await connection.Receive(kHeadPieceBytes, DeadlineAfter(options_.keep_alive_timeout));
    client.idle = false;
    if (!received) connection.EndTls();
    co_return received.has_value();
  }

  void ReportCount() const {
    // A copy, since the callback may replace itself.
    if (const auto changed = count_changed_) changed(clients_.size());
  }

  Executor loop_;
  ServerOptions options_;
  Handler handler_;
  std::function<void(size_t)> count_changed_;
  std::shared_ptr<Listener> listener_;
  std::shared_ptr<const ServerTls> tls_;
  std::list<Client> clients_;
  bool accepting_ = false;
  bool keeping_alive_ = false;  // Accepting, and no client waits for room.
  bool abandoned_ = false;
};

Server::Server(const Executor& loop, ServerOptions options, Handler handler)
    : state_(std::make_shared<State>(loop, std::move(options), std::move(handler))) {}
Server::~Server() { state_->Abandon(); }

Result<> Server::Accept(Fd listener) { return state_->Accept(std::move(listener)); }
void Server::UseTls(std::shared_ptr<const ServerTls> tls) { state_->UseTls(std::move(tls)); }
void Server::StopAccepting() { state_->StopAccepting(); }
void Server::CloseIdle() { state_->CloseIdle(); }
size_t Server::connection_count() const { return state_->connection_count(); }
void Server::OnConnectionCount(std::function<void(size_t)> changed) {
  state_->OnConnectionCount(std::move(changed));
}

}  // namespace bulkhead::http
