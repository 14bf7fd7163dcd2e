// One connection from a sandbox, from its first byte to its end.
#pragma once

#include <memory>
#include <optional>

#include "gate/egress/dialer.h"
#include "gate/egress/redactor.h"
#include "gate/streams/stream_hub.h"

namespace bulkhead::egress {

// The passage and the stream's hub must outlive it.
class Connection {
 public:
  Connection(Passage& passage, std::unique_ptr<Stream> client)
      : passage_(passage), client_(std::move(client)), tether_(passage.workers.loop()) {}

  // `server` is absent for a client of the proxy. Returns once none of its tasks is left.
  Task<> Serve(std::optional<HostPort> server);
  void Cut();

 private:
  // One request on its way.
  struct Exchange {
    Request request;
    HostPort server;  // As the workload knows it.
    const Route* route = nullptr;
    Redactor redactor;
    bool keep_alive = false;
    bool wants_websocket = false;
    bool reuses_upstream = false;
    bool switched = false;   // To a WebSocket.
    bool answering = false;  // The client has had a part of the answer.
    std::optional<Result<>> uploaded;
  };

  // Runs beside Serve, which waits for it.
  void Start(Task<> task);
  Task<> Counted(Task<> task);
  Task<> WatchClient();
  Task<> Linger();
  void Count(const Refusal& refusal);

  // In connection.cc: bytes that pass as they are.
  Task<> Tunnel(HostPort server, bool asked_by_connect);
  Task<bool> AwaitFirstWord();
  Task<> NotifyWhenReadable(Tether::Handle socket);
  Task<OrRefusal<void>> CheckOpening(HostPort server);
  Task<> Splice(HostPort server);
  Task<> SpliceUp(HostPort server);
  Task<Result<>> Pump(Pipe& from, std::string& buffer, Pipe& to);
  void OnBreak(const HostPort& server, const Error& error);

  // In connection_http.cc: requests, each judged and written anew. `pinned` is the only server that
  // they may be for. The result is the target of a CONNECT.
  Task<std::optional<HostPort>> ServeRequests(std::optional<HostPort> pinned);
  // False if the connection can carry no further request.
  Task<bool> Forward(Request request);
  Task<OrRefusal<void>> Prepare(Exchange& exchange);
  Task<Result<>> AddCredentials(Exchange& exchange);
  Task<> Upload(Exchange& exchange, std::string head);
  Task<Result<bool>> RelayAnswer(Exchange& exchange);
  Task<> Refuse(Refusal refusal);

  Passage& passage_;
  std::unique_ptr<Stream> client_;
  Tether tether_;
  std::shared_ptr<Upstream> upstream_;
  Destination dialled_;           // Where `upstream_` leads.
  bool upstream_is_new_ = false;  // It has been counted, and has carried no request.
  std::string from_client_;
  std::string from_server_;
  size_t tasks_ = 0;
  Signal task_ended_;
};

}  // namespace bulkhead::egress
