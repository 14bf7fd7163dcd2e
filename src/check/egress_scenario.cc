// What the gateway costs, beside a plain TCP relay. One client and one server serve every figure.
#include <algorithm>
#include <array>

#include "base/text.h"
#include "check/private_daemon.h"
#include "check/scenarios.h"
#include "model/units.h"

namespace bulkhead::check {
namespace {

constexpr const char* kPython = "/usr/bin/python3";  // The `host` image has it too.
constexpr size_t kMostDownloads = 3;
constexpr size_t kConnectionsPerRun = 20;
constexpr SpeedTarget kDownloadTarget{"gateway, 1 GiB", "socat, 1 GiB", 0.5};
constexpr double kTargetAddedMs = 1;
constexpr double kTargetMiB = 64;

// Prints its own port, and a free one for the relay.
constexpr const char* kServer = R"(
import socket
listener = socket.create_server(("127.0.0.1", 0))
with socket.create_server(("127.0.0.1", 0)) as spare:
    ports = listener.getsockname()[1], spare.getsockname()[1]
print("%d %d " % ports, end="", flush=True)
block = bytes(1 << 20)
while True:
    with listener.accept()[0] as client:
        size = int(client.recv(4096).split()[1][1:])
        client.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % size)
        for _ in range(size >> 20):
            client.sendall(block)
)";

// PORT SIZE COUNT. Prints the milliseconds of each download, which has a connection of its own.
constexpr const char* kClient = R"(
import socket, sys, time
port, size, count = map(int, sys.argv[1:])
buffer, times, patience = bytearray(1 << 20), [], time.monotonic() + 30
while len(times) < count:
    start = time.perf_counter()
    with socket.socket() as server:
        if server.connect_ex(("127.0.0.1", port)) != 0 and time.monotonic() < patience:
            continue
        server.sendall(b"GET /%d HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n" % size)
        first = server.recv(4096)
        head, body = first.split(b"\r\n\r\n", 1)
        got = len(body) + sum(iter(lambda: server.recv_into(buffer), 0))
    times.append(time.perf_counter() - start)
    if not head.startswith(b"HTTP/1.1 200") or got != size:
        sys.exit("a download came to %d bytes instead of %d" % (got, size))
print(*("%.3f" % (each * 1000) for each in times), end="")
)";

std::vector<std::string> Client(std::string_view port, uint64_t size, size_t count) {
  return {kPython, "-c", kClient, std::string(port), std::to_string(size), std::to_string(count)};
}

// By name, so that each connection pays for resolving it.
Call InSandbox(const PrivateDaemon& daemon, const std::string& port, uint64_t size, size_t count) {
  std::vector<std::string> arguments{"run", "--allow", "localhost:" + port, "--"};
  std::ranges::move(Client(port, size, count), std::back_inserter(arguments));
  return daemon.Cli(arguments);
}

Result<> AddSamples(const Call& call, Series& series) {
  ASSIGN_OR_RETURN(const std::string printed, OutputOf(call));
  for (const std::string_view word : Split(printed, ' ')) {
    ASSIGN_OR_RETURN(series.samples_ms.emplace_back(), ParseNumber(word));
  }
  if (series.samples_ms.empty()) return Fail(Code::kInternal, "the client printed no times");
  return {};
}

Result<Child> StartRelay(std::string_view from, std::string_view to) {
  ASSIGN_OR_RETURN(const std::string socat, FindProgram("socat"));
  return Child::Start({{socat, fmt::format("TCP4-LISTEN:{},bind=127.0.0.1,fork,reuseaddr", from),
                        fmt::format("TCP4:127.0.0.1:{}", to)}});
}

}  // namespace

Result<Findings> MeasureEgress(const Workspace& workspace, size_t runs) {
  ASSIGN_OR_RETURN(FdPair pipe, MakePipe());
  ASSIGN_OR_RETURN(const Child server, Child::Start({{kPython, "-c", kServer}}, pipe.second));
  pipe.second.Reset();
  std::array<char, 64> said{};
  ASSIGN_OR_RETURN(const size_t length, ReadSome(pipe.first, said));
  const std::vector<std::string_view> ports = Split({said.data(), length}, ' ');
  if (ports.size() != 2) return Fail(Code::kUnavailable, "no server: {}", server.LastWords());
  const std::string port(ports[0]);
  ASSIGN_OR_RETURN(const auto daemon,
                   PrivateDaemon::Start(workspace, fmt::format("[egress]\nmax_rate = '1t'\n"
                                                               "allow_private = ['127.0.0.1:{}']\n",
                                                               port)));

  Series gateway{std::string(kDownloadTarget.subject)};
  Series relayed{std::string(kDownloadTarget.baseline)};
  const Result<Child> relay = StartRelay(ports[1], port);
  if (!relay) relayed.not_measured = relay.error().message;
  for (size_t run = 0; run < std::min(runs, kMostDownloads); ++run) {
    RETURN_IF_ERROR(daemon->AwaitFullPool());
    if (relay) RETURN_IF_ERROR(AddSamples({Client(ports[1], kGiB, 1)}, relayed));
    RETURN_IF_ERROR(AddSamples(InSandbox(*daemon, port, kGiB, 1), gateway));
  }

  Series judged{"gateway, one connection"};
  Series direct{"direct, one connection"};
  const size_t connections = std::min<size_t>(runs, 100) * kConnectionsPerRun;
  RETURN_IF_ERROR(daemon->AwaitFullPool());
  RETURN_IF_ERROR(AddSamples({Client(port, 0, connections)}, direct));
  RETURN_IF_ERROR(AddSamples(InSandbox(*daemon, port, 0, connections), judged));
  ASSIGN_OR_RETURN(const uint64_t peak, daemon->PeakResidentBytes());

  Findings findings{.series = {gateway, relayed, judged, direct}};
  findings.verdicts = {Judge(kDownloadTarget, findings.series),
                       {"time added to a connection", Verdict::Kind::kUnder, kTargetAddedMs,
                        Median(judged.samples_ms) - Median(direct.samples_ms), "ms"},
                       {"the daemon's peak resident memory", Verdict::Kind::kUnderMiB, kTargetMiB,
                        static_cast<double>(peak) / kMiB}};
  return findings;
}

}  // namespace bulkhead::check
