// The part of Connection that forwards HTTP.
#include "gate/egress/connection.h"
#include "gate/egress/credentials.h"

namespace bulkhead::egress {
namespace {

constexpr int kSwitchingProtocols = 101;

// Takes a head off the buffer's front. Empty if the pipe ends before any of it.
Task<Result<std::string>> ReadHead(Pipe& from, std::string& buffer) {
  for (size_t searched = 0;;) {
    CO_ASSIGN_OR_RETURN(const size_t size, FindHeadEnd(buffer, searched));
    if (size > 0) {
      std::string head = buffer.substr(0, size);
      buffer.erase(0, size);
      co_return head;
    }
    searched = buffer.size();
    CO_ASSIGN_OR_RETURN(const bool open, co_await from.Read(buffer));
    if (open) continue;
    if (buffer.find_first_not_of("\r\n") == std::string::npos) co_return "";
    co_return Fail(Code::kInvalid, "the HTTP message ends within its head");
  }
}

struct Body {
  Framing framing;
  bool send_chunked = false;
  Redactor* redactor = nullptr;
};

// Moves the content that is in `buffer` to the end of `out`, in the framing that is to be sent.
Result<> Reframe(const Body& body, BodyReader& reader, std::string& buffer, std::string& out) {
  std::string content;
  std::string& gathered = body.send_chunked || body.redactor != nullptr ? content : out;
  std::string_view input = buffer;
  while (!input.empty() && !reader.done()) {
    ASSIGN_OR_RETURN(const std::string_view piece, reader.Next(input));
    gathered += piece;
  }
  buffer.erase(0, buffer.size() - input.size());
  if (body.redactor != nullptr) content = body.redactor->Feed(content);
  if (!content.empty()) out += body.send_chunked ? Chunk(content) : content;
  return {};
}

// Sends `out`, which is the message's head, and then its body.
Task<Result<>> SendMessage(std::string out, Body body, Pipe& from, std::string& buffer, Pipe& to) {
  BodyReader reader(body.framing);
  while (true) {
    CO_RETURN_IF_ERROR(Reframe(body, reader, buffer, out));
    if (reader.done()) break;
    CO_RETURN_IF_ERROR(co_await to.Write(out));
    out.clear();
    CO_ASSIGN_OR_RETURN(const bool open, co_await from.Read(buffer));
    if (open) continue;
    if (body.framing.kind == Framing::Kind::kUntilClose) break;
    co_return Fail(Code::kInvalid, "the HTTP message ends within its body");
  }
  const std::string rest = body.redactor != nullptr ? body.redactor->Finish() : "";
  if (!rest.empty()) out += body.send_chunked ? Chunk(rest) : rest;
  if (body.send_chunked) out += Chunk("");
  co_return co_await to.Write(out);
}

std::string_view StatusFor(Ruling ruling) {
  if (ruling == Ruling::kMalformed) return "400 Bad Request";
  return ruling == Ruling::kUnreachable ? "502 Bad Gateway" : "403 Forbidden";
}

bool NamesASecret(std::string_view header) {
  const std::string name = AsciiLower(header);
  return std::ranges::any_of(std::array{"auth", "cookie", "key", "password", "secret", "token"},
                             [&](const char* word) { return name.contains(word); });
}

bool IsEncoded(const Headers& headers) {
  return std::ranges::any_of(headers.fields, [](const auto& field) {
    return AsciiLower(field.first) == "content-encoding" && AsciiLower(field.second) != "identity";
  });
}

// Some clients leave the port out of Host.
bool IsFor(const Request& request, const HostPort& pinned) {
  if (request.method == "CONNECT" || request.tls) return false;
  return !request.server || request.server == pinned || request.server == HostPort{pinned.host, 80};
}

}  // namespace

Task<std::optional<HostPort>> Connection::ServeRequests(std::optional<HostPort> pinned) {
  while (true) {
    const Result<std::string> head = co_await ReadHead(*client_, from_client_);
    if (head ? head->empty() : client_->is_cut()) break;
    Result<Request> request = head ? ParseRequest(*head) : Failure(head.error());
    if (request && !request->server && !pinned) request = Fail(Code::kInvalid, "it names no host");
    if (!request) {
      co_await Refuse({Ruling::kMalformed, pinned.value_or(HostPort{}), request.error().message});
      break;
    }
    if (pinned && !IsFor(*request, *pinned)) {
      co_await Refuse({Ruling::kWrongName, *pinned, "a request on it names another server"});
      break;
    }
    if (pinned) request->server = pinned;
    if (request->method == "CONNECT") co_return request->server;
    if (!co_await Forward(std::move(*request))) break;
  }
  co_return std::nullopt;
}

Task<> Connection::Refuse(Refusal refusal) {
  Count(refusal);
  const std::string text = fmt::format("bulkhead: {}\n", passage_.tally.Explain(refusal));
  const std::string answer = fmt::format(
      "HTTP/1.1 {}\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: {}\r\n"
      "Connection: close\r\n\r\n{}",
      StatusFor(refusal.ruling), text.size(), text);
  std::ignore = co_await client_->Write(answer);
}

// Judges the request, rewrites it, and has `upstream_` lead to its server.
Task<OrRefusal<void>> Connection::Prepare(Exchange& exchange) {
  const HostPort& server = exchange.server;
  Request& request = exchange.request;
  Headers& headers = request.headers;
  const Route* const route = exchange.route;
  Destination destination{server, passage_.policy->ReachOf(server), request.tls};
  headers.RemoveHopByHop();
  headers.Remove("host");
  headers.Remove("expect");
  if (route != nullptr) {
    const ServiceConfig& upstream = route->upstream;
    const Result<std::string> path = JudgeRequest(upstream, request.method, request.path);
    if (!path)
      co_return std::unexpected(Refusal{Ruling::kServiceRule, server, path.error().message});
    request.path = upstream.url.path + *path;
    destination = {upstream.url.server, Policy::Reach::kListedPrivateToo, upstream.url.tls,
                   upstream.ca_file, !route->service.empty()};
    if (!route->service.empty()) VouchFor(passage_.caller, upstream, headers);
    if (const Result<> added = co_await AddCredentials(exchange); !added) {
      co_return std::unexpected(Refusal{Ruling::kUnreachable, server, added.error().message});
    }
  }
  headers.fields.emplace(headers.fields.begin(), "Host",
                         destination.server.Text(destination.tls ? 443 : 80));
  request.framing.Announce(headers);
  if (exchange.wants_websocket) {
    headers.Add("Connection", "Upgrade");
    headers.Add("Upgrade", "websocket");
  }

  // A connection that is used again still leads to the address that was judged for it.
  if (!upstream_ || dialled_ != destination || !from_server_.empty() || !upstream_->IsQuiet()) {
    upstream_.reset();
    from_server_.clear();
    auto upstream = co_await Dial(passage_, tether_, destination);
    if (!upstream) {
      upstream.error().server = server;
      co_return std::unexpected(upstream.error());
    }
    upstream_ = std::move(*upstream);
    dialled_ = std::move(destination);
  } else {
    exchange.reuses_upstream = !upstream_is_new_;
  }
  if (!std::exchange(upstream_is_new_, false)) passage_.tally.Allow(server);
  co_return OrRefusal<void>();
}

Task<Result<>> Connection::AddCredentials(Exchange& exchange) {
  for (const auto& header : exchange.route->upstream.headers) {
    const HeaderSource& source = header.second;
    const Result<std::string> value =
        co_await passage_.workers.Run([&] { return ReadHeaderValue(source); });
    if (!value) {
      co_return passage_.Complain(
          fmt::format("services.{}.headers.{}", exchange.route->service, header.first),
          value.error());
    }
    if (source.kind != HeaderSource::Kind::kText || NamesASecret(header.first))
      exchange.redactor.Add(*value);
    exchange.request.headers.Add(header.first, source.prefix + *value);
  }
  // An echo could not be found in a part of an answer.
  if (!exchange.redactor.empty()) {
    for (const char* name : {"range", "if-range", "request-range"})
      exchange.request.headers.Remove(name);
  }
  co_return Result<>();
}

Task<bool> Connection::Forward(Request request) {
  const Headers& asked = request.headers;
  Exchange exchange{.server = request.server.value_or(HostPort{})};
  exchange.route = request.tls ? nullptr : passage_.policy->RouteTo(exchange.server);
  exchange.keep_alive = request.is_http11 && !asked.HasToken("connection", "close") &&
                        !asked.HasToken("proxy-connection", "close");
  // After any other upgrade, such as to HTTP/2, requests could name other servers unseen.
  exchange.wants_websocket = exchange.route == nullptr && asked.HasToken("upgrade", "websocket");
  const bool awaits_leave = request.is_http11 && asked.HasToken("expect", "100-continue");
  exchange.request = std::move(request);
  if (const OrRefusal<void> prepared = co_await Prepare(exchange); !prepared) {
    co_await Refuse(prepared.error());
    co_return false;
  }
  if (awaits_leave && !co_await client_->Write("HTTP/1.1 100 Continue\r\n\r\n")) co_return false;

  const Request& sent = exchange.request;
  Task<> upload = Upload(
      exchange, fmt::format("{} {} HTTP/1.1\r\n{}", sent.method, sent.path, sent.headers.Text()));
  if (BodyReader(sent.framing).done()) {
    co_await std::move(upload);
  } else {
    Start(std::move(upload));  // The server may answer before it has read all.
  }
  const Result<bool> reusable = co_await RelayAnswer(exchange);
  const bool in_step = reusable && exchange.uploaded && *exchange.uploaded;
  if (!in_step || !*reusable) upstream_->Cut();

  if (!reusable) {
    const Result<> uploaded = exchange.uploaded.value_or(Result<>());
    const Error& error = uploaded ? reusable.error() : uploaded.error();
    Refusal refusal = RefusalFor(exchange.server, error);
    if (!uploaded && error.code == Code::kInvalid) refusal.ruling = Ruling::kMalformed;
    // As if the idle connection had closed, which clients know how to retry.
    const bool was_stale = exchange.reuses_upstream && refusal.ruling == Ruling::kUnreachable;
    if (exchange.answering) {
      OnBreak(exchange.server, error);
    } else if (!was_stale) {
      co_await Refuse(std::move(refusal));
    }
  }
  if (!exchange.uploaded) {
    // The upload refers to the exchange, and may be waiting for the client.
    co_await Linger();
    Cut();
    while (!exchange.uploaded) co_await task_ended_.Wait();
  }
  if (in_step && exchange.switched) {
    Start(SpliceUp(exchange.server));
    co_await Splice(exchange.server);
  }
  co_return in_step&& exchange.keep_alive && !exchange.switched;
}

Task<> Connection::Upload(Exchange& exchange, std::string head) {
  const Framing framing = exchange.request.framing;
  const Body body{framing, framing.kind == Framing::Kind::kChunked};
  const Result<> sent =
      co_await SendMessage(std::move(head), body, *client_, from_client_, *upstream_);
  // Unless the server broke off, and may have said why, it must not wait for the rest.
  if (!sent && (sent.error().code == Code::kInvalid || sent.error().code == Code::kTooLarge)) {
    upstream_->Cut();
  }
  exchange.uploaded = sent;
}

// True if the server's connection can be used further.
Task<Result<bool>> Connection::RelayAnswer(Exchange& exchange) {
  Response response;
  do {
    CO_ASSIGN_OR_RETURN(const std::string head, co_await ReadHead(*upstream_, from_server_));
    if (head.empty()) co_return Fail(Code::kUnavailable, "it hung up without an answer");
    CO_ASSIGN_OR_RETURN(response, ParseResponse(head, exchange.request.method));
  } while (response.status < 200 && response.status != kSwitchingProtocols);

  Headers& headers = response.headers;
  exchange.switched = response.status == kSwitchingProtocols;
  if (exchange.switched && !exchange.wants_websocket) {
    co_return Fail(Code::kUnavailable, "it switched protocols unasked");
  }
  if (!exchange.redactor.empty() && IsEncoded(headers)) {
    exchange.reuses_upstream = false;
    co_return Fail(Code::kUnavailable, "it compressed its answer, though it was asked not to");
  }
  const Framing::Kind kind = response.framing.kind;
  const bool reusable =
      exchange.switched || (response.is_http11 && kind != Framing::Kind::kUntilClose &&
                            !headers.HasToken("connection", "close"));
  const Body body{response.framing, kind == Framing::Kind::kChunked && exchange.request.is_http11,
                  exchange.redactor.empty() ? nullptr : &exchange.redactor};
  headers.RemoveHopByHop();
  if (kind == Framing::Kind::kLength || body.send_chunked) response.framing.Announce(headers);
  if (exchange.route != nullptr) {
    RewriteLocation(exchange.route->upstream, exchange.server.host, headers);
  }
  if (kind == Framing::Kind::kUntilClose || !exchange.uploaded) exchange.keep_alive = false;
  if (exchange.switched) {
    headers.Add("Connection", "Upgrade");
    headers.Add("Upgrade", "websocket");
  } else if (!exchange.keep_alive) {
    headers.Add("Connection", "close");
  }
  exchange.answering = true;
  std::string head = exchange.redactor.Hide(
      fmt::format("HTTP/1.1 {} {}\r\n{}", response.status, response.reason, headers.Text()));
  CO_RETURN_IF_ERROR(
      co_await SendMessage(std::move(head), body, *upstream_, from_server_, *client_));
  co_return reusable;
}

}  // namespace bulkhead::egress
