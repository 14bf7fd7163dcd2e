#include "gate/egress/connection.h"

#include "gate/egress/client_hello.h"

namespace bulkhead::egress {
namespace {

using namespace std::chrono_literals;

// For a client to close after its last answer. Closing first, with bytes unread, could destroy it.
constexpr auto kLinger = 2s;
// A client that has ended its side may be gone, and a silent server would hold its place for ever.
constexpr auto kHalfOpenSilence = 5min;

constexpr char kFirstTlsRecord = 0x14;
constexpr char kLastTlsRecord = 0x18;
constexpr char kTlsMajorVersion = 3;

}  // namespace

Task<> Connection::Serve(std::optional<HostPort> server) {
  Start(WatchClient());
  const bool is_proxy = !server;
  if (is_proxy) server = co_await ServeRequests(std::nullopt);
  if (server) co_await Tunnel(*server, is_proxy);
  tether_.Cut();
  co_await Linger();
  Cut();
  while (tasks_ > 0) co_await task_ended_.Wait();
}

void Connection::Cut() {
  tether_.Cut();
  client_->Cut();
}

void Connection::Start(Task<> task) {
  ++tasks_;
  Spawn(passage_.workers.loop(), Counted(std::move(task)));
}

Task<> Connection::Counted(Task<> task) {
  co_await std::move(task);
  --tasks_;
  task_ended_.Notify();
}

Task<> Connection::WatchClient() {
  Stream& client = *client_;
  co_await client.changed().Until([&] { return client.is_cut() || client.peer_ended(); });
  for (uint64_t seen = UINT64_MAX; std::exchange(seen, client.traffic()) != client.traffic();) {
    co_await client.changed().Until([&] { return client.is_cut(); },
                                    Clock::now() + kHalfOpenSilence);
  }
  Cut();
}

Task<> Connection::Linger() {
  client_->End();
  const Clock::time_point deadline = Clock::now() + kLinger;
  while (Clock::now() < deadline &&
         co_await client_->changed().Until([&] { return client_->readable(); }, deadline)) {
    std::string dropped;
    if (!(co_await client_->Read(dropped)).value_or(false)) break;
  }
}

// What fails because the connection was cut is no verdict.
void Connection::Count(const Refusal& refusal) {
  if (refusal.ruling != Ruling::kUnreachable || !tether_.is_cut()) passage_.tally.Count(refusal);
}

Task<> Connection::Tunnel(HostPort server, bool asked_by_connect) {
  const bool routed = passage_.policy->RouteTo(server) != nullptr;
  if (!routed) {
    upstream_.reset();
    from_server_.clear();
    dialled_ = {server, passage_.policy->ReachOf(server)};
    auto upstream = co_await Dial(passage_, tether_, dialled_);
    if (!upstream) {
      if (asked_by_connect) co_return co_await Refuse(upstream.error());
      Count(upstream.error());
      co_return Cut();
    }
    upstream_ = std::move(*upstream);
    upstream_is_new_ = true;
    passage_.tally.Allow(server);
  }
  if (asked_by_connect) {
    if (!co_await client_->Write("HTTP/1.1 200 Connection established\r\n\r\n")) co_return;
  }
  // One address often serves many hosts, so plain HTTP must not name another.
  const bool is_http =
      routed || server.port == 80 || (co_await AwaitFirstWord() && LooksLikeHttp(from_client_));
  if (is_http && !from_client_.starts_with(kTlsHandshakeRecord)) {
    co_await ServeRequests(server);
  } else if (!routed) {
    Start(SpliceUp(server));
    co_await Splice(server);
  }
}

// True if the client speaks before the server does.
Task<bool> Connection::AwaitFirstWord() {
  if (!from_client_.empty()) co_return true;
  if (!client_->readable()) Start(NotifyWhenReadable(upstream_->socket()));
  co_await client_->changed().Until([&] { return client_->readable() || !upstream_->IsQuiet(); });
  co_return client_->readable() && (co_await client_->Read(from_client_)).value_or(false);
}

Task<> Connection::NotifyWhenReadable(Tether::Handle socket) {
  co_await tether_.Await(std::move(socket), false);
  client_->changed().Notify();
}

// Nothing of the client's reaches the server before this has passed.
Task<OrRefusal<void>> Connection::CheckOpening(HostPort server) {
  const auto refuse = [&](Ruling ruling, std::string detail) {
    return std::unexpected(Refusal{ruling, server, std::move(detail)});
  };
  if (from_client_.empty() && !(co_await client_->Read(from_client_)).value_or(false))
    co_return OrRefusal<void>();
  // It takes two bytes to tell TLS from a protocol that begins with a length, as MySQL's does.
  const bool is_record_type =
      from_client_[0] >= kFirstTlsRecord && from_client_[0] <= kLastTlsRecord;
  if (is_record_type && from_client_.size() < 2) std::ignore = co_await client_->Read(from_client_);
  if (!is_record_type || !from_client_.substr(1, 1).starts_with(kTlsMajorVersion)) {
    if (server.port == 80)
      co_return refuse(Ruling::kMalformed, "port 80 carries only HTTP and TLS");
    if (server.port == 443)
      co_return refuse(Ruling::kMalformed, "port 443 carries only TLS and HTTP");
    co_return OrRefusal<void>();
  }
  Result<std::optional<std::string>> name = ReadServerName(from_client_);
  // Each try reads the hello from its start, so the number of tries is bounded too.
  for (int pieces = 0; name && !*name; ++pieces) {
    if (pieces == 1024 || !(co_await client_->Read(from_client_)).value_or(false)) {
      co_return refuse(Ruling::kMalformed, "the TLS ClientHello is unfinished");
    }
    name = ReadServerName(from_client_);
  }
  if (!name) co_return refuse(Ruling::kMalformed, name.error().message);
  const std::string asked = NormaliseHost(**name).value_or("");
  if (asked == server.host || ((*name)->empty() && IpAddress::Parse(server.host)))
    co_return OrRefusal<void>();
  co_return refuse(Ruling::kWrongName, asked.empty()
                                           ? "its TLS handshake has no valid server name (SNI)"
                                           : "its TLS handshake names another server, " + asked);
}

Task<> Connection::SpliceUp(HostPort server) {
  const bool upgraded = !upstream_is_new_;
  if (!upgraded) {
    if (const OrRefusal<void> checked = co_await CheckOpening(server); !checked) {
      Count(checked.error());
      co_return Cut();
    }
  }
  const Result<> pumped = co_await Pump(*client_, from_client_, *upstream_);
  // A server that has stopped reading may still have its answer under way.
  if (!pumped && pumped.error().system_error == 0) OnBreak(server, pumped.error());
}

Task<> Connection::Splice(HostPort server) {
  const Result<> pumped = co_await Pump(*upstream_, from_server_, *client_);
  if (!pumped) co_return OnBreak(server, pumped.error());
  // The other direction may go on. Only WatchClient outlasts it.
  while (tasks_ > 1) co_await task_ended_.Wait();
}

Task<Result<>> Connection::Pump(Pipe& from, std::string& buffer, Pipe& to) {
  for (bool open = true; open;) {
    CO_RETURN_IF_ERROR(co_await to.Write(buffer));
    buffer.clear();
    CO_ASSIGN_OR_RETURN(open, co_await from.Read(buffer));
  }
  to.End();
  co_return Result<>();
}

void Connection::OnBreak(const HostPort& server, const Error& error) {
  if (error.code == Code::kTooLarge && !tether_.is_cut()) Count(RefusalFor(server, error));
  Cut();
}

}  // namespace bulkhead::egress
