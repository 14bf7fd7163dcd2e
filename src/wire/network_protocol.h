// The part of guest_protocol.h that carries connections and name lookups.
//
// A stream is one TCP connection. Each direction starts with kStreamWindowBytes of credit and ends
// with StreamEnd. A side forgets a stream once both directions have ended, or at a StreamReset, and
// ignores messages about streams that it does not know, since those may have crossed.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "wire/codec.h"

namespace bulkhead::wire {

// Where the agent listens. The proxy's port is above the range that the kernel hands out.
constexpr const char* kAgentAddress = "127.0.0.53";
constexpr uint16_t kProxyPort = 61'080;

constexpr uint32_t kStreamWindowBytes = 32 * 1024;

// Opens a stream. The agent's numbers are odd and rise. The daemon's are even, and lead to `port`
// on the sandbox's loopback.
struct Connect {
  uint64_t stream = 0;
  std::string host;  // Empty for a client of the proxy, whose requests say where they go.
  uint16_t port = 0;
  WIRE_FIELDS(stream, host, port)
};

struct StreamData {
  uint64_t stream = 0;
  std::string bytes;
  WIRE_FIELDS(stream, bytes)
};

struct StreamCredit {
  uint64_t stream = 0;
  uint32_t bytes = 0;
  WIRE_FIELDS(stream, bytes)
};

struct StreamEnd {
  uint64_t stream = 0;
  WIRE_FIELDS(stream)
};

// After the sender's StreamEnd, what it had sent is still delivered.
struct StreamReset {
  uint64_t stream = 0;
  WIRE_FIELDS(stream)
};

// The workload has asked for a name's address.
struct Lookup {
  std::string name;
  bool counts = false;  // A client asks for several kinds of record, and one of them counts.
  WIRE_FIELDS(name, counts)
};

// Answers come in the order of their lookups. The daemon resolves nothing for them.
struct LookupAnswer {
  std::vector<uint16_t> ports;  // Those to relay. None if the name is refused.
  WIRE_FIELDS(ports)
};

// An allowed host that the workload would never look up, since it is a loopback address.
struct FixedRelay {
  std::string address;
  uint16_t port = 0;
  std::string host;
  WIRE_FIELDS(address, port, host)
};

// For a tool that cannot be pointed at a mirror by a variable.
struct ToolFile {
  std::string folder;
  std::string name;
  std::string content;
  WIRE_FIELDS(folder, name, content)
};

// Comes before Setup, if the job has any network.
struct OpenProxy {
  std::vector<FixedRelay> relays;
  std::vector<ToolFile> files;
  WIRE_FIELDS(relays, files)
};

using NetworkMessage = std::variant<Connect, StreamData, StreamCredit, StreamEnd, StreamReset,
                                    Lookup, LookupAnswer, OpenProxy>;

}  // namespace bulkhead::wire
