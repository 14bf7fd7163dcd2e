// GET and POST /files. Neither holds more than a piece of a file.
#include "api/e2b/agent.h"
#include "api/e2b/gunzip.h"
#include "api/e2b/multipart.h"
#include "base/escape.h"
#include "model/host_name.h"

namespace bulkhead::api::e2b {
namespace {

constexpr size_t kMaxAnswerBytes = 4 * kMiB;

// A request's body, without its Content-Encoding.
class BodyReader {
 public:
  BodyReader(http::Exchange& exchange, bool gzipped) : exchange_(exchange) {
    if (gzipped) gunzip_.emplace();
  }

  // Valid until the next call. Empty only at the end.
  Task<Result<std::string_view>> Next() {
    if (!gunzip_) co_return co_await Receive();
    for (;;) {
      CO_ASSIGN_OR_RETURN(const std::string_view plain, gunzip_->Next());
      if (!plain.empty()) {
        // A small body can unpack to much that is never passed on, and so never waited for.
        co_await Sleep({});
        co_return plain;
      }
      CO_ASSIGN_OR_RETURN(const std::string_view packed, co_await Receive());
      if (packed.empty()) break;
      gunzip_->Feed(packed);
    }
    if (gunzip_->is_complete()) co_return std::string_view();
    co_return Fail(Code::kInvalid, "the body's gzip is cut short");
  }

 private:
  // The SDKs upload streams at whatever pace those come. A signed URL's holder may not dawdle.
  Task<Result<std::string_view>> Receive() {
    const bool is_owner = exchange_.request().Header(kAccessTokenHeader).has_value();
    return exchange_.ReadSome(is_owner ? http::Patience::kUnlimited : http::Patience::kLimited);
  }

  http::Exchange& exchange_;
  std::optional<Gunzip> gunzip_;
};

std::vector<wire::Attribute> MetadataOf(const http::Request& request) {
  constexpr std::string_view kHeaderPrefix = "x-metadata-";
  std::vector<wire::Attribute> attributes;
  for (const auto& [header, value] : request.headers) {
    const std::string name = AsciiLower(header);
    if (!name.starts_with(kHeaderPrefix)) continue;
    attributes.push_back({std::string(kMetadataPrefix) + name.substr(kHeaderPrefix.size()), value});
  }
  return attributes;
}

// Writes one file after another.
class Writer {
 public:
  explicit Writer(const AgentCall& call) : call_(call), files_(call.files()) {
    call.exchange.OnDisconnect([this] {
      if (file_) file_->Interrupt();
    });
  }

  bool is_open() const { return file_ != nullptr; }
  bool has_written() const { return !entries_.empty(); }
  std::string Answer() const { return JoinAsList(entries_); }

  Task<Result<>> Open(std::string path) {
    if (path.empty())
      co_return Fail(Code::kInvalid, "a file needs the parameter path or a filename");
    if (answer_bytes_ > kMaxAnswerBytes) {
      co_return Fail(Code::kTooLarge, "that is too many files for one request; {} were written",
                     entries_.size());
    }
    CO_ASSIGN_OR_RETURN(file_, co_await files_.Write(FromHome(path), std::nullopt,
                                                     MetadataOf(call_.exchange.request())));
    co_return Result<>();
  }

  Task<Result<>> Send(std::string_view bytes) { return file_->Send(bytes); }

  Task<Result<>> Close() {
    CO_ASSIGN_OR_RETURN(const wire::FileInfo info, co_await file_->Finish());
    file_.reset();
    json::object entry = BriefEntry(info);
    entry["type"] = "file";
    answer_bytes_ += entries_.emplace_back(JsonText(entry)).size();
    co_return Result<>();
  }

 private:
  const AgentCall& call_;
  SessionFiles files_;
  SessionFiles::Running file_;
  std::vector<std::string> entries_;
  size_t answer_bytes_ = 0;
};

Task<Result<>> WriteWhole(BodyReader& body, Writer& writer, std::string path) {
  // A body that is bad from its start leaves the file as it was.
  CO_ASSIGN_OR_RETURN(std::string_view bytes, co_await body.Next());
  CO_RETURN_IF_ERROR(co_await writer.Open(std::move(path)));
  while (!bytes.empty()) {
    CO_RETURN_IF_ERROR(co_await writer.Send(bytes));
    CO_ASSIGN_OR_RETURN(bytes, co_await body.Next());
  }
  co_return co_await writer.Close();
}

Task<Result<>> WriteParts(BodyReader& body, MultipartParser parser, Writer& writer,
                          std::string path) {
  using Step = MultipartParser::Step;
  for (;;) {
    CO_ASSIGN_OR_RETURN(const Step step, parser.Next());
    if (step.kind == Step::kWantsMore || step.kind == Step::kDone) {
      CO_ASSIGN_OR_RETURN(const std::string_view bytes, co_await body.Next());
      if (bytes.empty() && step.kind == Step::kDone) break;
      if (bytes.empty()) co_return Fail(Code::kInvalid, "the multipart body is cut short");
      parser.Feed(bytes);
    } else if (step.kind == Step::kPartBegins && step.name == "file") {
      if (!path.empty() && writer.has_written()) {
        co_return Fail(Code::kInvalid, "the parameter path allows only one file");
      }
      CO_RETURN_IF_ERROR(co_await writer.Open(path.empty() ? step.filename : path));
    } else if (step.kind == Step::kBytes && writer.is_open()) {
      CO_RETURN_IF_ERROR(co_await writer.Send(step.bytes));
    } else if (step.kind == Step::kPartEnds && writer.is_open()) {
      CO_RETURN_IF_ERROR(co_await writer.Close());
    }
  }
  if (writer.has_written()) co_return Result<>();
  co_return Fail(Code::kInvalid, "the body has no part named file");
}

std::string AsAttachment(const std::string& path) {
  std::string header = "attachment; filename*=UTF-8''";
  for (const unsigned char byte : path.substr(path.rfind('/') + 1, NAME_MAX)) {
    const bool is_plain = std::isalnum(byte) != 0 || byte == '.' || byte == '-' || byte == '_';
    header += is_plain ? std::string(1, static_cast<char>(byte)) : fmt::format("%{:02X}", byte);
  }
  return header;
}

}  // namespace

Task<Result<>> Download(const AgentCall& call) {
  const std::string path(call.Parameter("path").value_or(""));
  if (path.empty()) co_return Fail(Code::kInvalid, "the parameter path is required");
  CO_ASSIGN_OR_RETURN(const SessionFiles::Running file, co_await call.files().Read(FromHome(path)));
  call.exchange.OnDisconnect([&file] { file->Interrupt(); });
  CO_ASSIGN_OR_RETURN(std::string bytes, co_await file->NextBytes());
  // A browser must not run a sandbox's file as a page of this server. No length is given, since
  // the file may change meanwhile, and those in /proc claim to be empty.
  call.exchange.Begin(200, {{"Content-Type", "application/octet-stream"},
                            {"Content-Disposition", AsAttachment(path)},
                            {"X-Content-Type-Options", "nosniff"}});
  while (!bytes.empty()) {
    CO_RETURN_IF_ERROR(co_await call.exchange.Write(bytes));
    CO_ASSIGN_OR_RETURN(bytes, co_await file->NextBytes());
  }
  co_return co_await call.exchange.End();
}

Task<Result<>> ReceiveFiles(const AgentCall& call) {
  const http::Request& request = call.exchange.request();
  const std::string path(call.Parameter("path").value_or(""));
  const std::string encoding = AsciiLower(request.Header("Content-Encoding").value_or("identity"));
  if (encoding != "identity" && encoding != "gzip") {
    co_return Fail(Code::kInvalid, "the Content-Encoding {} is not supported; use gzip",
                   Quoted(encoding));
  }
  BodyReader body(call.exchange, encoding == "gzip");
  Writer writer(call);
  const std::string_view type = request.Header("Content-Type").value_or("");
  Result<> written;
  if (AsciiLower(type).starts_with("multipart/")) {
    CO_ASSIGN_OR_RETURN(MultipartParser parser, MultipartParser::For(type));
    written = co_await WriteParts(body, std::move(parser), writer, path);
  } else {
    written = co_await WriteWhole(body, writer, path);
  }
  if (!written && written.error().system_error == EOPNOTSUPP && !MetadataOf(request).empty()) {
    written.error().message += "; metadata needs extended attributes, which gVisor does not keep";
  }
  CO_RETURN_IF_ERROR(written);
  co_return co_await call.ReplyText(writer.Answer());
}

}  // namespace bulkhead::api::e2b
