#include "http/server_tls.h"

#include <gmock/gmock.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <sys/socket.h>

#include <boost/asio/io_context.hpp>
#include <csignal>

#include "base/testing.h"
#include "http/listen.h"
#include "http/server.h"
#include "loop/signal.h"
#include "tls/pem.h"

namespace bulkhead::http {
namespace {

using namespace std::chrono_literals;
using ::testing::AllOf;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::StartsWith;
using tls::Owned;

constexpr std::string_view kGet = "GET / HTTP/1.1\r\n\r\n";
constexpr std::string_view kLastGet = "GET / HTTP/1.1\r\nConnection: close\r\n\r\n";
constexpr size_t kMoreThanSocketsHold = 16 << 20;

std::string Written(const std::function<int(BIO*)>& write) {
  const Owned<BIO> memory(BIO_new(BIO_s_mem()));
  CHECK(write(memory.get()) == 1);
  char* text = nullptr;
  const long size = BIO_get_mem_data(memory.get(), &text);
  return {text, static_cast<size_t>(size)};
}

// A key and its certificate, which may issue others.
struct Identity {
  explicit Identity(const char* name, const Identity* issuer = nullptr) {
    if (!issuer) issuer = this;
    X509* made = certificate.get();
    X509_set_version(made, X509_VERSION_3);
    X509_gmtime_adj(X509_getm_notBefore(made), -3600);
    X509_gmtime_adj(X509_getm_notAfter(made), 3600);
    X509_NAME_add_entry_by_txt(X509_get_subject_name(made), "CN", MBSTRING_ASC,
                               reinterpret_cast<const unsigned char*>(name), -1, -1, 0);
    X509_set_issuer_name(made, X509_get_subject_name(issuer->certificate.get()));
    X509_set_pubkey(made, key.get());
    X509_EXTENSION* issues =
        X509V3_EXT_conf_nid(nullptr, nullptr, NID_basic_constraints, "CA:TRUE");
    X509_add_ext(made, issues, -1);
    X509_EXTENSION_free(issues);
    CHECK(X509_sign(made, issuer->key.get(), EVP_sha256()) > 0);
  }
  std::string CertificatePem() const {
    return Written([&](BIO* out) { return PEM_write_bio_X509(out, certificate.get()); });
  }
  std::string KeyPem(const EVP_CIPHER* cipher = nullptr) const {
    std::string passphrase = "passphrase";
    return Written([&](BIO* out) {
      return PEM_write_bio_PrivateKey(out, key.get(), cipher, nullptr, 0, nullptr,
                                      passphrase.data());
    });
  }

  Owned<EVP_PKEY> key{EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256")};
  Owned<X509> certificate{X509_new()};
};

struct TlsClient {
  Fd socket;
  Owned<SSL> session;
  bool accepted = false;
};

// The server and its clients take turns on one thread.
class TlsTest : public ::testing::Test {
 public:
  TlsTest() {
    folder.Write("cert.pem", leaf.CertificatePem() + middle.CertificatePem());
    folder.Write("key.pem", leaf.KeyPem());
  }

  Result<std::shared_ptr<const ServerTls>> Load(const std::string& cert = "cert.pem",
                                                const std::string& key = "key.pem") const {
    return ServerTls::Load(folder.path() + "/" + cert, folder.path() + "/" + key);
  }

  // Streams the body back in angle brackets, unless it is to wait for a hang-up.
  Task<> Handle(Exchange& exchange) {
    if (!exchange.request().target.path.empty()) {
      exchange.OnDisconnect([this] {
        ++disconnects;
        changed.Notify();
      });
      current = &exchange;
      co_await changed.Until([this] { return disconnects > 0; });
      co_return;
    }
    const Result<std::string> body = co_await exchange.ReadBody(kMoreThanSocketsHold);
    if (!body) {
      std::ignore = co_await exchange.RespondError(body.error());
      co_return;
    }
    exchange.Begin(200, {}, body->size() + 2);
    if (co_await exchange.Write("<") && co_await exchange.Write(*body)) {
      std::ignore = co_await exchange.End(">");
    }
  }

  void Start() {
    server.emplace(loop.get_executor(), options, std::bind_front(&TlsTest::Handle, this));
    server->UseTls(Must(Load()));
    Fd listener = Must(ListenTcp(":0")).socket;
    CHECK(getsockname(listener.get(), &address, &address_size) == 0);
    Must(server->Accept(std::move(listener)));
  }

  void RunUntil(const std::function<bool()>& ready) {
    for (const auto deadline = Clock::now() + 60s; !ready();) {
      CHECK(Clock::now() < deadline);
      loop.restart();
      if (loop.poll() == 0) loop.run_one_for(100us);
    }
  }
  // Repeats a call of the client's until it no longer has to wait. True if it then succeeded.
  bool Finish(const TlsClient& client, const std::function<int(SSL*)>& call) {
    RunUntil([&] {
      ERR_clear_error();
      last_state = SSL_get_error(client.session.get(), call(client.session.get()));
      return last_state != SSL_ERROR_WANT_READ && last_state != SSL_ERROR_WANT_WRITE;
    });
    return last_state == SSL_ERROR_NONE;
  }

  Fd Dial(std::string_view bytes = "") const {
    Fd client(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    CHECK(connect(client.get(), &address, address_size) == 0);
    Must(WriteAll(client, bytes));
    Must(SetNonBlocking(client));
    return client;
  }
  std::string ReadPlain(const Fd& client) {
    std::string text;
    RunUntil([&] {
      char letter = 0;
      ssize_t got = 0;
      while ((got = read(client.get(), &letter, 1)) == 1) text += letter;
      return got == 0 || errno != EAGAIN;
    });
    return text;
  }

  // Trusts only the root.
  TlsClient Connect(int version = TLS1_3_VERSION) {
    const Owned<SSL_CTX> context(SSL_CTX_new(TLS_client_method()));
    SSL_CTX_set_security_level(context.get(), 0);
    SSL_CTX_set_min_proto_version(context.get(), version);
    SSL_CTX_set_max_proto_version(context.get(), version);
    SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
    X509_STORE_add_cert(SSL_CTX_get_cert_store(context.get()), root.certificate.get());
    TlsClient client{Dial(), Owned<SSL>(SSL_new(context.get()))};
    SSL_set_fd(client.session.get(), client.socket.get());
    client.accepted = Finish(client, SSL_connect);
    return client;
  }
  bool Send(const TlsClient& client, std::string_view bytes) {
    return Finish(client, [&](SSL* session) {
      return SSL_write(session, bytes.data(), static_cast<int>(bytes.size()));
    });
  }
  // Reads until the text ends with `ending`, or else until the server closes.
  std::string Read(const TlsClient& client, std::string_view ending = "never at all") {
    std::string text;
    std::vector<char> buffer(1 << 14);
    size_t got = 0;
    while (!text.ends_with(ending) && Finish(client, [&](SSL* session) {
      return SSL_read_ex(session, buffer.data(), buffer.size(), &got);
    })) {
      text.append(buffer.data(), got);
    }
    return text;
  }
  std::string Ask(const TlsClient& client, std::string_view request) {
    return Send(client, request) ? Read(client) : "(not sent)";
  }

  Identity root{"root"};
  Identity middle{"middle", &root};
  Identity leaf{"leaf", &middle};
  TempDir folder;
  asio::io_context loop;
  ServerOptions options{.head_timeout = 1h, .keep_alive_timeout = 1h};
  std::optional<Server> server;
  sockaddr address{};
  socklen_t address_size = sizeof address;
  Signal changed;
  Exchange* current = nullptr;
  int disconnects = 0;
  int last_state = 0;
};

TEST_F(TlsTest, NamesTheFileAtFault) {
  folder.Write("words", "not PEM");
  folder.Write("locked", leaf.KeyPem(EVP_aes_128_cbc()));
  folder.Write("other", root.KeyPem());
  folder.Write("torn", leaf.CertificatePem() + middle.CertificatePem().substr(0, 200));
  const auto names = [](const std::string& file, const char* fault) {
    return AllOf(HasSubstr("/" + file + "'"), HasSubstr(fault));
  };
  EXPECT_TRUE(Load());
  EXPECT_THAT(ErrorOf(Load("absent")), names("absent", "cannot read the certificate"));
  EXPECT_THAT(ErrorOf(Load("cert.pem", "absent")), names("absent", "cannot read the key"));
  EXPECT_THAT(ErrorOf(Load("words")), names("words", "no certificate in PEM"));
  EXPECT_THAT(ErrorOf(Load("torn")), names("torn", "certificate 2 in"));
  EXPECT_THAT(ErrorOf(Load("cert.pem", "words")), names("words", "private key in PEM"));
  EXPECT_THAT(ErrorOf(Load("cert.pem", "locked")), names("locked", "is encrypted"));
  EXPECT_THAT(ErrorOf(Load("cert.pem", "other")), names("other", "does not match"));
}

TEST_F(TlsTest, SendsTheWholeChainFromFilesSavedOnWindowsAndJoined) {
  const auto saved = [](std::string_view pem) {
    std::string text = "\xef\xbb\xbf";
    for (const char letter : pem) text += letter == '\n' ? "\r\n" : std::string(1, letter);
    return text;
  };
  folder.Write(
      "both", saved(leaf.KeyPem()) + saved(leaf.CertificatePem()) + saved(middle.CertificatePem()));
  folder.Write("cert.pem", leaf.CertificatePem());
  Start();
  EXPECT_FALSE(Connect().accepted);
  server->UseTls(Must(Load("both", "both")));
  EXPECT_THAT(Ask(Connect(), kLastGet), EndsWith("<>"));
}

TEST_F(TlsTest, SpeaksOnlyTls12AndLaterAndEndsInOrder) {
  Start();
  for (const int version : {TLS1_2_VERSION, TLS1_3_VERSION}) {
    EXPECT_THAT(Ask(Connect(version), kLastGet), EndsWith("<>"));
    EXPECT_EQ(last_state, SSL_ERROR_ZERO_RETURN);
  }
  EXPECT_FALSE(Connect(TLS1_1_VERSION).accepted);
  EXPECT_EQ(ERR_GET_REASON(ERR_peek_error()), SSL_R_TLSV1_ALERT_PROTOCOL_VERSION);
  EXPECT_THAT(ReadPlain(Dial(kGet)), AllOf(StartsWith("HTTP/1.1 400"), HasSubstr("use https")));
}

TEST_F(TlsTest, RefusesToRenegotiate) {
  Start();
  const TlsClient client = Connect(TLS1_2_VERSION);
  ASSERT_EQ(SSL_renegotiate(client.session.get()), 1);
  EXPECT_FALSE(Finish(client, SSL_do_handshake));
  EXPECT_EQ(ERR_GET_REASON(ERR_peek_error()), SSL_R_NO_RENEGOTIATION);
}

TEST_F(TlsTest, OpenConnectionsKeepWhatTheyHad) {
  Start();
  const TlsClient secure = Connect();
  server->UseTls(nullptr);
  const Fd plain = Dial();
  RunUntil([&] { return server->connection_count() == 2; });
  server->UseTls(Must(Load()));
  Must(WriteAll(plain, kLastGet));
  EXPECT_THAT(ReadPlain(plain), EndsWith("<>"));
  EXPECT_THAT(Ask(secure, kLastGet), EndsWith("<>"));
}

TEST_F(TlsTest, AStalledHandshakeHoldsUpNobodyAndYieldsItsPlace) {
  options.max_connections = 2;
  options.crowded_grace = 500ms;
  Start();
  const Fd stalled = Dial("\x16\x03");
  const TlsClient first = Connect();
  Send(first, "GET /wait HTTP/1.1\r\n\r\n");
  RunUntil([&] { return current != nullptr; });
  EXPECT_THAT(Ask(Connect(), kLastGet), EndsWith("<>"));
  EXPECT_EQ(ReadPlain(stalled), "");
  EXPECT_EQ(disconnects, 0);
  current->Cut();
  RunUntil([&] { return server->connection_count() == 0; });
}

TEST_F(TlsTest, TheHandshakeIsWithinTheHeadTimeout) {
  options.head_timeout = 5ms;
  options.write_timeout = std::nullopt;
  Start();
  EXPECT_EQ(ReadPlain(Dial()), "");
  EXPECT_EQ(ReadPlain(Dial("\x16\x03")), "");
}

TEST_F(TlsTest, AnswersPipelinedRequestsThatOnlyOpenSslHolds) {
  Start();
  // One record, in which each request ends just where a read of the server's does.
  std::string padded = "GET / HTTP/1.1\r\nA: ";
  padded.resize(4096 - 4, 'a');
  padded += "\r\n\r\n";
  const std::string last = "POST / HTTP/1.1\r\nConnection: close\r\nContent-Length: 1\r\n\r\nz";
  EXPECT_THAT(Ask(Connect(), padded + padded + last), EndsWith("<z>"));
}

TEST_F(TlsTest, StreamsMoreThanSocketsHoldBothWays) {
  Start();
  const std::string body = RandomBytes(kMoreThanSocketsHold);
  const std::string head =
      fmt::format("POST / HTTP/1.0\r\nContent-Length: {}\r\n\r\n", body.size());
  EXPECT_TRUE(Ask(Connect(), head + body).ends_with("<" + body + ">"));
}

TEST_F(TlsTest, LetsAClientFinishAnUploadThatWasRefused) {
  Start();
  const std::string body(kMoreThanSocketsHold + 1, 'x');
  const std::string head =
      fmt::format("POST / HTTP/1.1\r\nContent-Length: {}\r\n\r\n", body.size());
  EXPECT_THAT(Ask(Connect(), head + body), StartsWith("HTTP/1.1 413"));
}

TEST_F(TlsTest, ReportsAHangUpAndAnswersTheDepartedWithoutASignal) {
  const sighandler_t before = signal(SIGPIPE, SIG_DFL);
  Start();
  TlsClient client = Connect();
  Send(client, "GET /wait HTTP/1.1\r\n\r\n");
  RunUntil([&] { return current != nullptr; });
  EXPECT_EQ(disconnects, 0);
  client.socket.Reset();
  RunUntil([&] { return server->connection_count() == 0; });
  EXPECT_EQ(disconnects, 1);
  signal(SIGPIPE, before);
}

}  // namespace
}  // namespace bulkhead::http
