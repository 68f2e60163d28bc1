// An answer is the question sent back, with other flags and counts and perhaps one record:
//
//   [id, flags, counts: 12 bytes] \1a\4test\0 [type, class]  +  [name, type, class, TTL, address]
#include "runtime/broker/dns/resolver.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <array>

#include "runtime/base/text.h"
#include "runtime/net/stream.h"

namespace policyc::broker {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t header_size = 12;
constexpr std::size_t longest_label = 63;
constexpr std::size_t longest_name = 255;
constexpr std::string_view type_a_class_in = "\0\1\0\1"sv;
constexpr Duration question_timeout = seconds(10);

std::optional<std::string> answer_packet(const NameLookup& look_up, std::string_view packet) {
  const auto question = parse_dns_question(packet);
  if (!question) return std::nullopt;
  return dns_answer(*question, look_up(*question));
}

}  // namespace

std::optional<DnsQuestion> parse_dns_question(std::string_view packet) {
  constexpr int response_and_opcode = 0xf8;
  if (packet.size() <= header_size || (packet[2] & response_and_opcode) != 0 ||
      packet.substr(4, 2) != "\0\1"sv)
    return std::nullopt;
  std::string name;
  std::size_t place = header_size;
  while (const std::size_t length = static_cast<unsigned char>(packet[place++])) {
    if (length > longest_label || place + length >= packet.size() ||
        place + length >= header_size + longest_name)
      return std::nullopt;
    if (!name.empty()) name += '.';
    for (const char byte : packet.substr(place, length)) {
      if (byte == '.') name += '\\';
      name += byte;
    }
    place += length;
  }
  const std::string_view kind = packet.substr(place, type_a_class_in.size());
  if (kind.size() < type_a_class_in.size()) return std::nullopt;
  return DnsQuestion{to_lower_ascii(name), kind == type_a_class_in,
                     packet.substr(0, place + kind.size())};
}

std::string dns_answer(const DnsQuestion& question, const std::optional<Address>& ipv4) {
  constexpr int authoritative_response = 0x84;
  constexpr int recursion_desired = 0x01;
  constexpr int recursion_available = 0x80;
  constexpr int name_error = 3;
  std::string answer(question.message);
  answer[2] = static_cast<char>(authoritative_response | (answer[2] & recursion_desired));
  answer[3] = static_cast<char>(recursion_available | (ipv4 ? 0 : name_error));
  answer.replace(6, 6, 6, '\0');  // the counts of records
  if (!ipv4 || !question.wants_ipv4) return answer;
  answer[7] = 1;
  // The question's name, an hour to live, and four bytes.
  answer.append("\xc0\x0c").append(type_a_class_in).append("\0\0\x0e\x10\0\4"sv);
  answer.append(ipv4->bytes.begin(), ipv4->bytes.begin() + 4);
  return answer;
}

void answer_dns_datagrams(net::Watched& socket, const NameLookup& look_up) {
  std::array<char, 1500> packet{};
  while (true) {
    sockaddr_in peer{};
    socklen_t peer_size = sizeof peer;
    auto* const from = reinterpret_cast<sockaddr*>(&peer);
    const ssize_t size = recvfrom(socket.get(), packet.data(), packet.size(), 0, from, &peer_size);
    if (size < 0) {
      socket.wait(net::Readiness::readable);
      continue;
    }
    const std::string_view asked(packet.data(), static_cast<std::size_t>(size));
    if (const auto answer = answer_packet(look_up, asked))
      sendto(socket.get(), answer->data(), answer->size(), 0, from, peer_size);
    net::give_way();
  }
}

// Over TCP, each message follows its length in two bytes.
Result<> answer_dns_stream(Fd socket, const NameLookup& look_up) {
  net::Stream client(std::move(socket));
  const auto await = [&](std::size_t size) -> Result<std::string_view> {
    while (client.buffered().size() < size) {
      if (!TRY(client.fill())) return fail("the connection is over");
    }
    const std::string_view bytes = client.buffered().substr(0, size);
    client.consume(size);
    return bytes;
  };
  while (true) {
    client.limit_time(net::from_now(question_timeout));
    const unsigned char* length = net::as_bytes(TRY(await(2)));
    const auto answer = answer_packet(look_up, TRY(await(length[0] * 256UL + length[1])));
    if (!answer) return {};
    TRY(client.write(
        std::string{static_cast<char>(answer->size() >> 8), static_cast<char>(answer->size())} +
        *answer));
    TRY(client.flush());
  }
}

}  // namespace policyc::broker
