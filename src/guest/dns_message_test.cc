#include "guest/dns_message.h"

#include <gtest/gtest.h>

namespace bulkhead::guest {
namespace {

using namespace std::string_literals;

std::string Query(const std::string& labels, char type = 1) {
  return "id\1\0\0\1\0\0\0\0\0\0"s + labels + "\0\0"s + type + "\0\1"s;
}

TEST(DnsMessageTest, AnswersWithOneAddressAndTheQuestionAsItWasAsked) {
  const std::string packet = Query("\4Site\4test");
  const DnsQuery query = ParseDnsQuery(packet + "options").value();
  EXPECT_EQ(query.name, "site.test");
  EXPECT_EQ(DnsAnswer(query, 0x7f400102), "id\x81\x80\0\1\0\1\0\0\0\0"s + packet.substr(12) +
                                              "\xc0\x0c\0\1\0\1\0\0\0\0\0\4\x7f\x40\1\2"s);
  EXPECT_EQ(DnsAnswer(query, std::nullopt), "id\x81\x83" + packet.substr(4));
}

TEST(DnsMessageTest, AKnownNameHasNoRecordOfAnotherKind) {
  const std::string packet = Query("\4site", 28);
  EXPECT_EQ(DnsAnswer(ParseDnsQuery(packet).value(), 1), "id\x81\x80" + packet.substr(4));
}

TEST(DnsMessageTest, IgnoresWhatIsNotOnePlainQuestion) {
  const std::string whole = Query("\4site");
  EXPECT_TRUE(ParseDnsQuery(whole));
  for (size_t size = 0; size < whole.size(); ++size) {
    EXPECT_FALSE(ParseDnsQuery(whole.substr(0, size))) << size;
  }
  EXPECT_FALSE(ParseDnsQuery(Query("\3a.b")));
  EXPECT_FALSE(ParseDnsQuery(Query("\xc0\x0c")));
  EXPECT_FALSE(ParseDnsQuery("id\x81" + whole.substr(3)));
}

}  // namespace
}  // namespace bulkhead::guest
