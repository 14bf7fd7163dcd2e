#include <gmock/gmock.h>

#include "base/testing.h"
#include "config/config.h"

namespace bulkhead {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

TEST(EgressSectionsTest, ReadsEveryKey) {
  const EgressConfig config = Must(ParseConfig(R"(
    [egress]
    allow_private = ["127.0.0.1:8081", "[fd00::/8]:443"]
    resolver = "127.0.0.1"
    proxy = "http://Proxy.test:3128/"
    proxy_authorization = { env = "PROXY", prefix = "Basic " }
    proxy_bypass = ["10.0.0.0/8"]
    max_connections = 7
    max_rate = "2m"
    mirrors.pypi = "https://mirror.test/simple/"
    [services.billing]
    url = "https://billing.test/api/"
    headers = { Authorization = { file = "billing.token" }, Accept = "text/csv" }
    allow = ["GET /invoices/*"]
    ca_file = "/ca.pem"
  )",
                                               "/etc/bulkhead/c.toml"))
                                  .egress;
  EXPECT_EQ(config.allow_private.at(1).prefix_bits, 8);
  EXPECT_EQ(config.resolver, (HostPort{"127.0.0.1", 53}));
  EXPECT_EQ(config.proxy, (HostPort{"proxy.test", 3128}));
  EXPECT_EQ(config.proxy_authorization,
            (HeaderSource{HeaderSource::Kind::kVariable, "PROXY", "Basic "}));
  EXPECT_EQ(config.proxy_bypass.size(), 1);
  EXPECT_EQ(config.max_connections, 7);
  EXPECT_EQ(config.max_rate, 2 * kMiB);
  EXPECT_EQ(config.mirrors.at("pypi").Text(), "https://mirror.test/simple");
  const ServiceConfig& service = config.services.at("billing");
  EXPECT_EQ(service.url.path, "/api");
  EXPECT_EQ(service.headers.at("Authorization").text, "/etc/bulkhead/billing.token");
  EXPECT_EQ(service.headers.at("Accept").kind, HeaderSource::Kind::kText);
  EXPECT_EQ(service.allow.at(0), (RequestRule{"GET", "/invoices/*"}));
  EXPECT_EQ(service.ca_file, "/ca.pem");
}

TEST(EgressSectionsTest, NamesTheLineAndTheCauseButNoPassword) {
  const std::pair<std::string, std::string> cases[] = {
      {"egress.alow_private = []", "did you mean egress.allow_private?"},
      {"[egres]", "did you mean egress?"},
      {"egress = 1", "must be a section"},
      {"egress.allow_private = '10.0.0.1'", "must be a list"},
      {"egress.allow_private = ['mirror.test']", "not an address or a range"},
      {"egress.resolver = 'dns.test'", "not an address"},
      {"egress.proxy = 'http://me:hunter2@a.test'", "password"},
      {"egress.max_connections = 0", "from 1 to 512"},
      {"egress.mirrors.pipy = 'http://a'", "did you mean egress.mirrors.pypi?"},
      {"[services.a]", "url is required"},
      {"services.A.url = 'https://a'", "not a service's name"},
      {"services.a.url = 'a.test'", "must start with http"},
      {"services.a.allow = ['/invoices']", "GET /invoices/*"},
      {"services.a.allow = ['GET /a?b']", "can match nothing"},
      {"services.a.headers.Host = 'a'", "sets this header itself"},
      {"services.a.headers.Key = \"hunter2\\n\"", "plain line"},
      {"services.a.headers.Key = { file = 'a', env = 'B' }", "either"},
  };
  for (const auto& [text, cause] : cases) {
    EXPECT_THAT(ErrorOf(ParseConfig("\n" + text, "c.toml")),
                AllOf(StartsWith("c.toml:2: "), HasSubstr(cause), Not(HasSubstr("hunter2"))));
  }
}

}  // namespace
}  // namespace bulkhead
