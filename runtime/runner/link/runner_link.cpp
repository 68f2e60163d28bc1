#include "runtime/runner/link/runner_link.h"

#include <sys/socket.h>

#include <climits>
#include <vector>

#include "runtime/base/packet.h"
#include "runtime/base/parts.h"

namespace policyc::runner {
namespace {

constexpr std::size_t paths_in_an_order = 5;
constexpr std::size_t order_size_limit = 2 * paths_in_an_order * PATH_MAX;

}  // namespace

Result<> send_order(int socket, const RunOrder& order, int steps) {
  return send_packet(
      socket,
      joined_parts({order.request, order.out.value_or(""), order.receipt.value_or(""),
                    order.standard_output.value_or(""), order.standard_error.value_or("")}),
      steps);
}

Result<std::optional<ReceivedOrder>> receive_order(int socket) {
  auto packet = TRY(receive_packet(socket, order_size_limit));
  if (!packet) return std::nullopt;
  const auto paths = split_parts(packet->bytes).value_or(std::vector<std::string>{});
  if (paths.size() != paths_in_an_order) return fail("the order is from another build");
  const auto given = [&](std::size_t index) {
    return paths[index].empty() ? std::nullopt : std::optional(paths[index]);
  };
  return ReceivedOrder{{paths[0], given(1), given(2), given(3), given(4)},
                       std::move(packet->descriptor)};
}

void send_news(int socket, News news) { send(socket, &news, 1, MSG_DONTWAIT | MSG_NOSIGNAL); }

std::optional<News> receive_news(int socket) {
  News news = News::failed;
  if (recv(socket, &news, 1, MSG_DONTWAIT) != 1) return std::nullopt;
  return news;
}

}  // namespace policyc::runner
