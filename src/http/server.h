// An HTTP/1.1 server on the event loop.
#pragma once

#include <functional>
#include <memory>

#include "base/fd.h"
#include "http/exchange.h"
#include "http/options.h"
#include "http/server_tls.h"
#include "loop/task.h"

namespace bulkhead::http {

// A handler that returns without having begun a response gives a 500.
using Handler = std::function<Task<>(Exchange&)>;

// Serves one listener at a time. Use it on the loop only, and destroy it before the io_context.
class Server {
 public:
  Server(const Executor& loop, ServerOptions options, Handler handler);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  // Stops accepting and cuts every connection. Handlers that still run see their client as gone.
  ~Server();

  // Accepts from a listening Unix or TCP socket, in place of any earlier one.
  Result<> Accept(Fd listener);
  // Connections accepted from now on speak only TLS, or none if `tls` is null. Open ones go on.
  void UseTls(std::shared_ptr<const ServerTls> tls);
  // Takes the clients that are already in the backlog, which count as connections on return, and
  // shuts the listener down. Until the next Accept, each response ends its connection.
  void StopAccepting();
  // Closes the connections that are between two requests. A new one keeps its chance to send one.
  void CloseIdle();

  size_t connection_count() const;
  // `changed` is called after each change of the count, but not once the server is destroyed.
  void OnConnectionCount(std::function<void(size_t)> changed);

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace bulkhead::http
