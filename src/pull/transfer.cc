#include "pull/transfer.h"

#include <curl/curl.h>

#include <array>

#include "base/escape.h"
#include "base/self.h"

namespace bulkhead::pull {
namespace {

constexpr long kConnectSeconds = 20;
// Fewer bytes a second than this, for this long, count as a broken connection.
constexpr long kStalledRate = 256;
constexpr long kStalledSeconds = 60;
constexpr long kBufferBytes = 256 * 1024;
constexpr size_t kMaxComplaintBytes = 16 * 1024;

std::string Header(CURL* handle, const char* name) {
  std::string values;
  curl_header* header = nullptr;
  for (size_t index = 0;
       curl_easy_header(handle, name, index, CURLH_HEADER, -1, &header) == CURLHE_OK; ++index) {
    values.append(values.empty() ? "" : ", ").append(header->value);
  }
  return values;
}

// The state of one exchange, for libcurl's callback.
struct Reception {
  CURL* handle;
  const Request& request;
  const Receiver& receive;
  Response response;
  std::optional<uint64_t> offset;
  Result<> outcome;
  bool heard_enough = false;

  Result<uint64_t> FirstOffset() const {
    if (response.status == 200) return 0;
    const std::string range = Header(handle, "Content-Range");
    if (range.starts_with(fmt::format("bytes {}-", request.from))) return request.from;
    return Fail(Code::kInvalid, "the registry sent the range {} when asked for bytes from {}",
                Quoted(range), request.from);
  }

  Result<> TakeBody(std::string_view piece) {
    if (!offset) {
      ASSIGN_OR_RETURN(offset, FirstOffset());
    }
    return receive(std::exchange(*offset, *offset + piece.size()), piece);
  }

  bool Take(std::string_view piece) {
    curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &response.status);
    if (response.succeeded()) {
      outcome = TakeBody(piece);
      return outcome.has_value();
    }
    heard_enough = response.complaint.append(piece).size() > kMaxComplaintBytes;
    return !heard_enough;
  }
};

size_t OnBody(char* bytes, size_t /*one*/, size_t count, void* reception) {
  return static_cast<Reception*>(reception)->Take({bytes, count}) ? count : 0;
}

int OnTick(void* network, curl_off_t /*total*/, curl_off_t /*received*/, curl_off_t /*to_send*/,
           curl_off_t /*sent*/) {
  return static_cast<const Network*>(network)->stopping ? 1 : 0;
}

using HeaderList = std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)>;

HeaderList HeadersOf(const Request& request) {
  HeaderList list(nullptr, curl_slist_free_all);
  const auto add = [&](std::string_view name, std::string_view value) {
    if (value.empty()) return;
    list.reset(curl_slist_append(list.release(), fmt::format("{}: {}", name, value).c_str()));
  };
  add("Accept", request.accept);
  add("Authorization", request.authorization);
  add("User-Agent", fmt::format("bulkhead/{}", Version()));
  if (request.from > 0) add("Range", fmt::format("bytes={}-", request.from));
  return list;
}

void SetUp(CURL* handle, const Network& network, const Request& request) {
  curl_easy_reset(handle);
  curl_easy_setopt(handle, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(handle, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(handle, CURLOPT_BUFFERSIZE, kBufferBytes);
  curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  curl_easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, kStalledRate);
  curl_easy_setopt(handle, CURLOPT_LOW_SPEED_TIME, kStalledSeconds);
  curl_easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, OnTick);
  curl_easy_setopt(handle, CURLOPT_XFERINFODATA, &network);
  curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, OnBody);
  if (!request.form.empty()) curl_easy_setopt(handle, CURLOPT_POSTFIELDS, request.form.c_str());
  if (request.direct || !network.proxy.empty()) {
    curl_easy_setopt(handle, CURLOPT_PROXY, request.direct ? "" : network.proxy.c_str());
  }
  if (!network.certificates.empty()) {
    // libcurl's folder of the system's authorities stays in use.
    curl_blob blob{const_cast<char*>(network.certificates.data()), network.certificates.size(),
                   CURL_BLOB_NOCOPY};
    curl_easy_setopt(handle, CURLOPT_CAINFO_BLOB, &blob);
  }
}

}  // namespace

Transfer::Transfer(const Network& network)
    : network_(network), handle_(curl_easy_init(), curl_easy_cleanup) {
  CHECK(handle_ != nullptr);
}

Result<Response> Transfer::Perform(const Request& request, const Receiver& receive) {
  CURL* const handle = handle_.get();
  SetUp(handle, network_, request);
  Reception reception{handle, request, receive};
  const HeaderList headers = HeadersOf(request);
  std::array<char, CURL_ERROR_SIZE> words{};
  curl_easy_setopt(handle, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(handle, CURLOPT_WRITEDATA, &reception);
  curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, words.data());
  const CURLcode code = curl_easy_perform(handle);
  curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, nullptr);
  RETURN_IF_ERROR(reception.outcome);

  Response& response = reception.response;
  curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &response.status);
  if (code != CURLE_OK && !reception.heard_enough) {
    response.broken = {Code::kUnavailable,
                       EscapeLine(words[0] != 0 ? words.data() : curl_easy_strerror(code))};
    response.untrusted = code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE;
  }
  const char* location = nullptr;
  curl_easy_getinfo(handle, CURLINFO_REDIRECT_URL, &location);
  if (location) response.location = location;
  curl_off_t pause = 0;
  curl_easy_getinfo(handle, CURLINFO_RETRY_AFTER, &pause);
  response.retry_after = std::chrono::seconds(pause);
  response.challenges = Header(handle, "WWW-Authenticate");
  response.digest = Header(handle, "Docker-Content-Digest");
  return std::move(response);
}

std::string PercentEncoded(std::string_view text) {
  if (text.empty()) return "";
  const std::unique_ptr<char, decltype(&curl_free)> encoded(
      curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())), curl_free);
  CHECK(encoded != nullptr);
  return encoded.get();
}

}  // namespace bulkhead::pull
