// The tools for a session's files.
#include "base/escape.h"
#include "cli/attach.h"
#include "cli/mcp/transfers.h"
#include "cli/pack.h"

namespace bulkhead::cli::mcp {
namespace {

constexpr size_t kMaxCopyDepth = 64;

Result<std::string> FilesRoute(const ToolCall& call, std::string_view action,
                               std::string_view path) {
  ASSIGN_OR_RETURN(const std::string session, call.SessionRoute());
  return fmt::format("{}/files{}?path={}", session, action, PercentEncoded(path));
}

Result<> ReadFile(ToolCall& call) {
  const uint64_t offset = Count(call.arguments, "offset");
  if (offset > call.grant.limits.max_output) {
    return Fail(Code::kTooLarge, "offset is past --max-output; read that far with exec");
  }
  ASSIGN_OR_RETURN(const std::string route, FilesRoute(call, "", call.Get("path")));
  RETURN_IF_ERROR(call.client.Open("GET", route));
  Connection& connection = call.client.connection();
  for (uint64_t skipped = 0; skipped < offset;) {
    ASSIGN_OR_RETURN(const std::string_view piece, connection.ReadBody(offset - skipped));
    if (piece.empty()) break;
    skipped += piece.size();
  }
  ASSIGN_OR_RETURN(const std::string text, connection.ReadBodyText(call.grant.max_result + 1));
  const std::string_view shown = FittingStart(text, call.grant.max_result);
  call.reply.Say(shown.size() == text.size()
                     ? fmt::format("{} bytes, up to the end of the file.", shown.size())
                     : fmt::format("The file goes on at offset {}.", offset + shown.size()));
  call.reply.Quote("content", shown);
  return {};
}

Result<> WriteFile(ToolCall& call) {
  ASSIGN_OR_RETURN(const std::string route, FilesRoute(call, "", call.Get("path")));
  const std::string content = call.Get("content");
  RETURN_IF_ERROR(call.client.Call("PUT", route, content));
  call.reply.Say(fmt::format("Wrote {} bytes.", content.size()));
  return {};
}

Result<json::value> ListEntries(ToolCall& call, std::string_view path, uint64_t depth) {
  ASSIGN_OR_RETURN(const std::string route, FilesRoute(call, "/list", path));
  return call.client.Call("GET", fmt::format("{}&depth={}", route, depth));
}

Result<> ListFiles(ToolCall& call) {
  ASSIGN_OR_RETURN(const json::value list,
                   ListEntries(call, call.Has("path") ? call.Get("path") : ".",
                               call.Has("depth") ? Count(call.arguments, "depth") : 1));
  call.reply.Say(
      fmt::format("{} entries, as type, mode, size and path.", List(list, "entries").size()));
  for (const json::value& entry : List(list, "entries")) {
    call.reply.Quote("entries",
                     fmt::format("{}\t{}\t{}\t{}\n", Text(entry, "type"), Text(entry, "mode"),
                                 Count(entry, "size"), EscapeLine(Text(entry, "path"))));
  }
  return {};
}

// Moves regular files one way or the other, within --max-files and --max-output.
class Copier {
 public:
  explicit Copier(ToolCall& call) : call_(call) {}

  Result<> In(const std::string& from, const std::string& to, size_t depth = 0) {
    RETURN_IF_ERROR(CountEntry(depth));
    Result<Fd> opened = call_.grant.folders.Open(from);
    if (!opened) return depth == 0 ? Failure(opened.error()) : Skip(opened.error().message);
    ASSIGN_OR_RETURN(const struct stat info, Stat(*opened));
    if (S_ISDIR(info.st_mode)) {
      ASSIGN_OR_RETURN(const auto names, Dir(std::move(*opened)).List());
      for (const std::string& name : names) {
        RETURN_IF_ERROR(
            In(fmt::format("{}/{}", from, name), fmt::format("{}/{}", to, name), depth + 1));
      }
      return {};
    }
    if (static_cast<uint64_t>(info.st_size) > room_) {
      return Fail(Code::kTooLarge, "the copy is larger than --max-output");
    }
    room_ -= static_cast<uint64_t>(info.st_size);
    ASSIGN_OR_RETURN(const std::string route, FilesRoute(call_, "", to));
    const Body body{[&](const Sink& sink) { return CopyStream(*opened, Quoted(from), sink); }};
    RETURN_IF_ERROR(call_.client.Upload(route + ((info.st_mode & S_IXUSR) != 0 ? "&mode=755" : ""),
                                        body, "PUT"));
    ++copied_;
    return {};
  }

  Result<> Out(const std::string& from, const std::string& to) {
    RETURN_IF_ERROR(call_.grant.folders.CheckWritable(to));
    ASSIGN_OR_RETURN(const std::string route, FilesRoute(call_, "/stat", from));
    ASSIGN_OR_RETURN(const json::value top, call_.client.Call("GET", route));
    if (Text(top, "type") == "file") return FileOut(top, to);
    if (Text(top, "type") != "folder") {
      return Fail(Code::kInvalid, "{} is neither a folder nor a regular file", Quoted(from));
    }
    return FolderOut(Text(top, "path"), to, 1);
  }

  void Conclude() {
    call_.reply.Say(fmt::format("Copied {} files, and skipped {} entries.", copied_, skipped_));
  }

 private:
  Result<> FolderOut(const std::string& from, const std::string& to, size_t depth) {
    ASSIGN_OR_RETURN(const json::value list, ListEntries(call_, from, 1));
    for (const json::value& entry : List(list, "entries")) {
      RETURN_IF_ERROR(CountEntry(depth));
      const std::string path = Text(entry, "path");
      const std::string target = fmt::format("{}/{}", to, path.substr(path.rfind('/') + 1));
      const std::string type = Text(entry, "type");
      if (const Result<> writable = call_.grant.folders.CheckWritable(target); !writable) {
        RETURN_IF_ERROR(Skip(writable.error().message));
      } else if ((type != "file" && type != "folder") || !Field(entry, "path_hex").is_null()) {
        RETURN_IF_ERROR(Skip(Quoted(path) + " is a link or special, or its name is not UTF-8"));
      } else {
        RETURN_IF_ERROR(type == "file" ? FileOut(entry, target)
                                       : FolderOut(path, target, depth + 1));
      }
    }
    return {};
  }

  Result<> FileOut(const json::value& entry, const std::string& to) {
    ASSIGN_OR_RETURN(const std::string route, FilesRoute(call_, "", Text(entry, "path")));
    const std::string mode = Text(entry, "mode");
    const bool executable = mode.size() >= 3 && (mode[mode.size() - 3] & 1) != 0;
    RETURN_IF_ERROR(call_.grant.folders.Write(
        to, [&](const Sink& sink) { return Fetch(call_.client, route, room_, sink); }, executable));
    ++copied_;
    return {};
  }

  Result<> CountEntry(size_t depth) {
    if (depth > kMaxCopyDepth) {
      return Fail(Code::kTooLarge, "the copy is over {} folders deep", kMaxCopyDepth);
    }
    if (depth == 0 || ++entries_ <= call_.grant.limits.max_files) return {};
    return Fail(Code::kTooLarge, "the copy has more entries than --max-files");
  }

  Result<> Skip(const std::string& why) {
    ++skipped_;
    call_.reply.Quote("skipped", why + "\n");
    return {};
  }

  ToolCall& call_;
  uint64_t room_ = call_.grant.limits.max_output;
  uint64_t entries_ = 0;
  uint64_t copied_ = 0;
  uint64_t skipped_ = 0;
};

Result<> CopyToSession(ToolCall& call) {
  RETURN_IF_ERROR(call.SessionRoute());
  Copier copier(call);
  Result<> copied = copier.In(call.Get("host_path"), call.Get("path"));
  copier.Conclude();
  return copied;
}

Result<> CopyFromSession(ToolCall& call) {
  Copier copier(call);
  Result<> copied = copier.Out(call.Get("path"), call.Get("host_path"));
  copier.Conclude();
  return copied;
}

Result<> Diff(ToolCall& call) {
  ASSIGN_OR_RETURN(const std::string route, call.SessionRoute());
  return DeliverPatch(call, "save_patch", [&](const Sink& sink) -> Result<> {
    RETURN_IF_ERROR(call.client.Open("GET", route + "/diff?attach=true"));
    const AttachHandlers handlers{[&](FrameKind, std::string_view bytes) { return sink(bytes); },
                                  [](FrameKind, const json::value&) { return Result<>(); }};
    ASSIGN_OR_RETURN(const json::value summary,
                     ReadAttachStream(call.client.connection(), handlers));
    if (summary.is_null()) return Fail(Code::kUnavailable, "the patch was cut short");
    QuoteRejected(call.reply, "left_out_of_patch", summary);
    return {};
  });
}

using enum Parameter::Kind;

constexpr Parameter kPath{"path", kRequiredText, "In the session: absolute, or from /scratch"};
constexpr Parameter kHostPath{"host_path", kRequiredText, "In a host folder of this server"};

constexpr Parameter kReadParameters[] = {
    kSessionParameter, kPath, {"offset", kCount, "The byte to start at"}};
constexpr Parameter kWriteParameters[] = {
    kSessionParameter, kPath, {"content", kRequiredText, "The file's whole text"}};
constexpr Parameter kListParameters[] = {kSessionParameter,
                                         {"path", kText, "A folder (default: /scratch)"},
                                         {"depth", kCount, "Levels to list (default: 1)"}};
constexpr Parameter kCopyParameters[] = {kSessionParameter, kPath, kHostPath};
constexpr Parameter kDiffParameters[] = {
    kSessionParameter,
    {"save_patch", kText, "A host file to save the exact patch in, instead of showing it"}};

constexpr Tool kTools[] = {
    {"read_file",
     "Read a file of a session, a page at a time. Control characters and binary data show as "
     "escapes.",
     kReadParameters, Tool::kLooks, ReadFile},
    {"write_file", "Create or replace a text file in a session, with its parent folders.",
     kWriteParameters, Tool::kChangesSandbox, WriteFile},
    {"list_files", "List a folder of a session.", kListParameters, Tool::kLooks, ListFiles},
    {"copy_to_session",
     "Copy a host file, or the regular files in a host folder, to exactly this path in a session.",
     kCopyParameters, Tool::kChangesSandbox, CopyToSession},
    {"copy_from_session",
     "Copy a session's file, or the regular files in its folder, to exactly this path in a "
     "writable host folder, replacing files of the same name.",
     kCopyParameters, Tool::kMayWriteHost, CopyFromSession},
    {"diff", "Give what has changed in a session's /scratch since its input, as a git patch.",
     kDiffParameters, Tool::kMayWriteHost, Diff},
};

}  // namespace

std::span<const Tool> FileTools() { return kTools; }

}  // namespace bulkhead::cli::mcp
