// The Model Context Protocol on standard input and output: one JSON-RPC message a line.
#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "cli/mcp/tool.h"

namespace bulkhead::cli::mcp {

// Tools run on threads of their own, so that pings and cancellations are read meanwhile. A thread
// may outlast Serve: end the process without destroying the server or what it borrows.
class Server {
 public:
  Server(const Grant& grant, OwnSessions& sessions) : grant_(grant), sessions_(sessions) {}

  // Returns at the end of the input, having cancelled the calls that still ran.
  Result<> Serve();

 private:
  struct Request {
    json::value id;
    json::value params;
    bool stateless = false;  // It names its own revision, from 2026-07-28 on.
  };

  void Take(std::string_view line);
  void Dispatch(std::string_view method, Request request);
  json::object Introduce() const;
  void StartCall(Request request);
  void Cancel(const json::value& id);
  void FinishCalls();

  void Answer(const Request& request, json::object result);
  void Refuse(const json::value& id, int code, std::string_view message, json::value data = {});
  void Send(const json::value& id, std::string_view field, json::object content);

  const Grant& grant_;
  OwnSessions& sessions_;
  std::mutex output_;
  std::mutex mutex_;  // For what follows.
  std::condition_variable call_ended_;
  std::map<std::string, std::shared_ptr<Cancellation>> calls_;  // By their ids, as JSON.
};

}  // namespace bulkhead::cli::mcp
