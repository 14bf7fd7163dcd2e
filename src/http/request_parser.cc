#include "http/request_parser.h"

#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/status.hpp>

namespace bulkhead::http {

namespace beast = boost::beast;

class RequestParser::Beast final : public beast::http::basic_parser<true> {
 public:
  explicit Beast(size_t max_head_bytes) : max_head_bytes_(max_head_bytes) {
    // Beast applies its head limit to each call, not to their sum, so Parse keeps the count.
    header_limit(UINT32_MAX);
    body_limit(UINT64_MAX);
  }

  Result<Step> Parse(std::string_view input) {
    const bool in_head = !has_head;
    const size_t allowance = max_head_bytes_ - (in_head ? head_bytes_ : 0);
    if (in_head) input = input.substr(0, allowance);
    if (input.empty() && allowance > 0) return Step{};

    // Beast 1.81 asserts if an empty chunked body arrives in pieces. None is shorter than this.
    constexpr size_t kShortestChunkedBody = 5;
    if (!in_head && chunked() && !has_chunk_ && input.size() < kShortestChunkedBody &&
        input.starts_with('0')) {
      return Step{};
    }

    beast::error_code error;
    body_ = {};
    const size_t consumed = put(boost::asio::const_buffer(input.data(), input.size()), error);
    if (error == beast::http::error::need_more) {
      if (input.size() >= allowance) return TooLarge(in_head);
    } else if (error) {
      return Fail(Code::kInvalid, "the request is not valid HTTP/1.1: {}", error.message());
    }
    if (in_head) head_bytes_ += consumed;
    if (in_head && is_header_done()) RETURN_IF_ERROR(FinishHead());
    return Step{consumed, body_};
  }

  Request request;
  bool has_head = false;
  bool is_http11 = false;

 private:
  using Text = beast::string_view;
  using Status = beast::error_code;

  Failure TooLarge(bool in_head) const {
    return Fail(Code::kTooLarge, "{} over {} bytes",
                in_head ? "the request's line and headers are" : "a chunk's header or trailer is",
                max_head_bytes_);
  }

  Result<> FinishHead() {
    // Beast reads a body in an unknown coding as no body, and then as the next request.
    for (const auto& [name, value] : request.headers) {
      if (EqualsIgnoringCase(name, "Transfer-Encoding") && !EqualsIgnoringCase(value, "chunked")) {
        return Fail(Code::kInvalid, "the only Transfer-Encoding that is supported is chunked");
      }
    }
    ASSIGN_OR_RETURN(request.raw_target, WithoutOrigin(target_));
    if (Result<Target> target = ParseTarget(request.raw_target)) {
      request.target = std::move(*target);
    } else {
      request.target_error = std::move(target.error());
    }
    request.chunked = chunked();
    if (const auto length = content_length()) request.content_length = *length;
    has_head = true;
    return {};
  }

  void on_request_impl(beast::http::verb, Text method, Text target, int version, Status&) override {
    request.method = method;
    target_ = target;
    is_http11 = version >= 11;
  }
  void on_field_impl(beast::http::field, Text name, Text value, Status&) override {
    // Trailers come this way too, and must not pass for headers.
    if (!has_head) request.headers.emplace_back(name, value);
  }
  size_t on_body_impl(Text body, Status&) override {
    body_ = body;
    return body.size();
  }
  size_t on_chunk_body_impl(uint64_t, Text body, Status& status) override {
    return on_body_impl(body, status);
  }
  void on_response_impl(int, Text, int, Status&) override {}
  void on_header_impl(Status&) override {}
  void on_body_init_impl(const boost::optional<uint64_t>&, Status&) override {}
  void on_chunk_header_impl(uint64_t, Text, Status&) override { has_chunk_ = true; }
  void on_finish_impl(Status&) override {}

  size_t max_head_bytes_;
  size_t head_bytes_ = 0;
  bool has_chunk_ = false;
  std::string target_;
  std::string_view body_;
};

RequestParser::RequestParser(size_t max_head_bytes)
    : beast_(std::make_unique<Beast>(max_head_bytes)) {}
RequestParser::~RequestParser() = default;

Result<RequestParser::Step> RequestParser::Parse(std::string_view input) {
  return beast_->Parse(input);
}

bool RequestParser::has_head() const { return beast_->has_head; }
bool RequestParser::done() const { return has_head() && beast_->is_done(); }
const Request& RequestParser::request() const { return beast_->request; }
bool RequestParser::is_http11() const { return has_head() && beast_->is_http11; }
bool RequestParser::wants_keep_alive() const { return is_http11() && beast_->keep_alive(); }

std::string_view ReasonPhrase(int status) {
  return beast::http::obsolete_reason(beast::http::int_to_status(static_cast<unsigned>(status)));
}

}  // namespace bulkhead::http
