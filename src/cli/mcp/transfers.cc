#include "cli/mcp/transfers.h"

#include "base/escape.h"

namespace bulkhead::cli::mcp {

Result<> Fetch(Client& client, const std::string& route, uint64_t& room, const Sink& sink) {
  RETURN_IF_ERROR(client.Open("GET", route));
  while (true) {
    ASSIGN_OR_RETURN(const std::string_view piece, client.connection().ReadBody());
    if (piece.empty()) return {};
    if (piece.size() > room) return Fail(Code::kTooLarge, "the copy is larger than --max-output");
    room -= piece.size();
    RETURN_IF_ERROR(sink(piece));
  }
}

Result<> DeliverPatch(ToolCall& call, std::string_view name, const Content& patch) {
  uint64_t size = 0;
  const Content counted = [&](const Sink& sink) {
    return patch([&](std::string_view piece) {
      size += piece.size();
      return sink(piece);
    });
  };
  const auto show = [&](std::string_view piece) -> Result<> {
    call.reply.Quote("patch", piece);
    return {};
  };
  const bool saves = call.Has(name);
  RETURN_IF_ERROR(saves ? call.grant.folders.Write(call.Get(name), counted) : counted(show));
  call.reply.Say(fmt::format("patch: {} bytes{}", size, saves ? ", saved for `git apply`" : ""));
  return {};
}

void QuoteRejected(Reply& reply, std::string_view name, const json::value& owner) {
  for (const json::value& entry : List(owner, "rejected")) {
    reply.Quote(name,
                fmt::format("{}\t{}\n", Text(entry, "reason"), EscapeLine(Text(entry, "path"))));
  }
}

}  // namespace bulkhead::cli::mcp
