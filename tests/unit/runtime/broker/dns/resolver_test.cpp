#include "runtime/broker/dns/resolver.h"

#include "tests/unit/support.h"

namespace policyc::broker {
namespace {

using namespace std::string_literals;

const std::string query_header = "\x12\x34\1\0\0\1\0\0\0\0\0\0"s;
const std::string type_a = "\0\0\1\0\1"s;

TEST_CASE("a DNS question is read in lower case, and answered with one address") {
  const std::string packet = query_header + "\1A\4Test" + type_a;
  const DnsQuestion question = parse_dns_question(packet).value_or(DnsQuestion{});
  REQUIRE(question.name == "a.test");
  const std::string answer = dns_answer(question, must(parse_address("127.1.2.3")));
  CHECK(answer.starts_with("\x12\x34\x85\x80\0\1\0\1"s));
  CHECK(answer.ends_with("\0\4\x7f\1\2\3"s));
  CHECK(dns_answer(question, std::nullopt).starts_with("\x12\x34\x85\x83\0\1\0\0"s));
}

TEST_CASE("a DNS question that is cut, compressed or too long is not read") {
  const std::string packet = query_header + "\1a\4test" + type_a;
  for (std::size_t length = 0; length < packet.size(); ++length)
    CHECK(!parse_dns_question(std::string_view(packet).substr(0, length)));
  CHECK(!parse_dns_question(query_header + "\xc0\x0c" + std::string(200, 'a') + type_a));
  std::string labels;
  for (int count = 0; count < 128; ++count) labels += "\1a";
  CHECK(!parse_dns_question(query_header + labels + type_a));
}

TEST_CASE("a dot inside a label does not make another name") {
  const std::string packet = query_header + "\6a.test" + type_a;
  CHECK(parse_dns_question(packet).value_or(DnsQuestion{}).name == "a\\.test");
}

}  // namespace
}  // namespace policyc::broker
