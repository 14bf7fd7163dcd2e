#include "http/server.h"

#include <sys/socket.h>

#include <boost/asio/redirect_error.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <list>

#include "base/log.h"
#include "http/connection.h"
#include "http/request_parser.h"

namespace bulkhead::http {
namespace {

constexpr size_t kHeadPieceBytes = 4096;
constexpr auto kAcceptRetry = std::chrono::milliseconds(20);

Result<int> SocketOption(const Fd& socket, int name) {
  int value = 0;
  socklen_t size = sizeof value;
  RETURN_IF_ERROR(Checked(getsockopt(socket.get(), SOL_SOCKET, name, &value, &size),
                          "cannot inspect the listener"));
  return value;
}

Task<Result<>> ReadHead(Connection& connection, RequestParser& parser, Clock::time_point deadline) {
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
    accepting_ = true;
    Spawn(loop_, AcceptClients(shared_from_this(), listener_));
    return {};
  }

  void StopAccepting() {
    const std::shared_ptr<Listener> listener = std::exchange(listener_, nullptr);
    if (!listener) return;
    accepting_ = false;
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
    bool idle = false;
  };

  static Task<> AcceptClients(std::shared_ptr<State> self, std::shared_ptr<Listener> listener) {
    bool reported = false;
    while (self->listener_ == listener) {
      boost::system::error_code closed;
      co_await listener->socket.async_wait(asio::posix::descriptor_base::wait_read,
                                           asio::redirect_error(asio::use_awaitable, closed));
      if (self->listener_ != listener) break;
      const Result<> accepted = self->AcceptIfRoom(*listener);
      const int number = accepted ? 0 : accepted.error().system_error;
      if (accepted || number == EAGAIN || number == ECONNABORTED) {
        reported = false;
        continue;
      }
      // Out of connections, descriptors or memory. The client stays in the backlog meanwhile.
      if (!std::exchange(reported, true)) LogIfError(accepted);
      self->CloseIdle();
      co_await Sleep(kAcceptRetry);
    }
  }

  Result<> AcceptIfRoom(Listener& listener) {
    if (clients_.size() < options_.max_connections) return AcceptOne(listener);
    return Fail(Code::kBusy, "clients are waiting, since {} connections are open", clients_.size());
  }

  Result<> AcceptOne(Listener& listener) {
    ASSIGN_OR_RETURN(Fd socket, Own(accept4(listener.socket.native_handle(), nullptr, nullptr,
                                            SOCK_CLOEXEC | SOCK_NONBLOCK),
                                    "cannot accept a connection"));
    ASSIGN_OR_RETURN(auto registered, Register(loop_, std::move(socket)));
    clients_.push_front({std::make_shared<Connection>(std::move(registered), listener.hangups)});
    Spawn(loop_, Serve(shared_from_this(), clients_.begin()));
    ReportCount();
    return {};
  }

  static Task<> Serve(std::shared_ptr<State> self, std::list<Client>::iterator client) {
    while (co_await self->ServeRequest(*client->connection) &&
           co_await self->AwaitNextRequest(*client)) {
    }
    self->clients_.erase(client);
    self->ReportCount();
  }

  // Both return whether the connection goes on.
  Task<bool> ServeRequest(Connection& connection) {
    RequestParser parser(options_.max_head_bytes);
    Result<> head = co_await ReadHead(connection, parser, DeadlineAfter(options_.head_timeout));
    if (abandoned_ || (!head && head.error().code == Code::kUnavailable)) co_return false;
    Exchange exchange(connection, parser, options_, accepting_);
    co_await (head ? handler_(exchange) : RefuseHead(exchange, std::move(head.error())));
    connection.UnwatchHangup();
    if (!exchange.begun()) {
      std::ignore = co_await exchange.RespondError(
          Fail(Code::kInternal, "the request was left without an answer").error());
    }
    if (exchange.reusable()) co_return true;
    if (!parser.done() || !connection.input().empty()) {
      co_await connection.Linger(DeadlineAfter(options_.linger_timeout));
    }
    co_return false;
  }

  Task<bool> AwaitNextRequest(Client& client) const {
    Connection& connection = *client.connection;
    if (!connection.input().empty()) co_return true;
    // A response that began before StopAccepting could not announce the end.
    if (!accepting_ && !connection.HasPendingInput()) co_return false;
    client.idle = true;
    const Result<> received =
        co_await connection.Receive(kHeadPieceBytes, DeadlineAfter(options_.keep_alive_timeout));
    client.idle = false;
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
  std::list<Client> clients_;
  bool accepting_ = false;
  bool abandoned_ = false;
};

Server::Server(const Executor& loop, ServerOptions options, Handler handler)
    : state_(std::make_shared<State>(loop, std::move(options), std::move(handler))) {}
Server::~Server() { state_->Abandon(); }

Result<> Server::Accept(Fd listener) { return state_->Accept(std::move(listener)); }
void Server::StopAccepting() { state_->StopAccepting(); }
void Server::CloseIdle() { state_->CloseIdle(); }
size_t Server::connection_count() const { return state_->connection_count(); }
void Server::OnConnectionCount(std::function<void(size_t)> changed) {
  state_->OnConnectionCount(std::move(changed));
}

}  // namespace bulkhead::http
