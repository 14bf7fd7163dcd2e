#include "tls/pem.h"

#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/pem.h>

#include "base/escape.h"
#include "base/fd.h"

namespace bulkhead::tls {
namespace {

constexpr size_t kMaxFileBytes = 4 << 20;

// PEM is ASCII, so this drops UTF-16's zeros and byte-order marks, also amid joined files, along
// with indentation and empty lines. OpenSSL would skip a block whose first line had any of them.
std::string Tidied(std::string_view saved) {
  std::string text;
  for (const unsigned char byte : saved) {
    const bool starts_line = text.empty() || text.back() == '\n';
    if (byte == 0 || byte >= 0x80 || (starts_line && byte <= ' ')) continue;
    text += byte == '\r' ? '\n' : static_cast<char>(byte);
  }
  return text + '\n';
}

Result<std::string> ReadText(const std::string& path, std::string_view kind) {
  const Result<Fd> file = OpenPath(path, O_RDONLY);
  const Result<std::string> saved = file ? ReadAll(*file, kMaxFileBytes) : Failure(file.error());
  if (saved) return Tidied(*saved);
  const std::string action = fmt::format("cannot read the {} file {}", kind, Quoted(path));
  if (const int number = saved.error().system_error) return SystemFailure(number, action);
  return Within(action, saved.error());
}

Owned<BIO> Reader(const std::string& text) {
  ERR_clear_error();
  Owned<BIO> reader(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())));
  CHECK(reader != nullptr);
  return reader;
}

int NoPassphrase(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*context*/) { return -1; }

}  // namespace

std::string TakeReason() {
  const char* reason = ERR_reason_error_string(ERR_peek_error());
  ERR_clear_error();
  return reason ? reason : "no reason was given";
}

Result<std::vector<Owned<X509>>> ReadCertificates(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadText(path, "certificate"));
  const Owned<BIO> reader = Reader(text);
  std::vector<Owned<X509>> certificates;
  while (X509* next = PEM_read_bio_X509_AUX(reader.get(), nullptr, NoPassphrase, nullptr)) {
    certificates.emplace_back(next);
  }
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) {
    return Fail(Code::kInvalid, "certificate {} in {} is damaged: {}", certificates.size() + 1,
                Quoted(path), TakeReason());
  }
  ERR_clear_error();
  if (!certificates.empty()) return certificates;
  return Fail(Code::kInvalid, "{} holds no certificate in PEM form (BEGIN CERTIFICATE)",
              Quoted(path));
}

Result<Owned<EVP_PKEY>> ReadKey(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadText(path, "key"));
  if (text.contains("BEGIN ENCRYPTED PRIVATE KEY") || text.contains("Proc-Type: 4,ENCRYPTED")) {
    return Fail(Code::kInvalid, "the key in {} is encrypted; `openssl pkey` makes a plain copy",
                Quoted(path));
  }
  Owned<EVP_PKEY> key(PEM_read_bio_PrivateKey(Reader(text).get(), nullptr, NoPassphrase, nullptr));
  ERR_clear_error();
  if (key) return key;
  return Fail(Code::kInvalid, "{} holds no intact private key in PEM form (BEGIN PRIVATE KEY)",
              Quoted(path));
}

}  // namespace bulkhead::tls
