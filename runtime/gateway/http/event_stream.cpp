#include "runtime/gateway/http/event_stream.h"

#include <utility>

#include "runtime/gateway/http/request.h"
#include "runtime/net/event_loop.h"

namespace policyc::gateway {
namespace {

// Proxies close a connection that is silent for long.
constexpr Duration longest_silence = seconds(15);

}  // namespace

bool EventStream::write(std::string_view text) {
  stream_.limit_time(net::from_now(transfer_time), patience);
  if (!std::exchange(has_begun_, true)) {
    Response head{.type = bytes_type_.value_or("text/event-stream"), .is_streamed = true};
    if (is_chunked_) head.fields.push_back({"Transfer-Encoding", "chunked"});
    if (!stream_.write(head_of(head, is_chunked_))) return false;
  }
  if (text.empty()) return true;
  return stream_
      .write(is_chunked_ ? fmt::format("{:x}\r\n{}\r\n", text.size(), text) : std::string(text))
      .has_value();
}

bool EventStream::flush() {
  last_sent_ = monotonic_time();
  return stream_.flush().has_value();
}

// Canonical JSON has no line break, so nothing that a job prints can end an event or begin one.
bool EventStream::send(const Printed& printed) {
  if (!printed.empty())
    return write(fmt::format("event: output\ndata: {}\n\n", canonical_json(to_json(printed)))) &&
           flush();
  if (!has_begun_) return write("") && flush();
  return monotonic_time() < last_sent_ + longest_silence || (write(":\n\n") && flush());
}

bool EventStream::send_message(const Json& message) {
  has_messages_ = true;
  return write(fmt::format("event: message\ndata: {}\n\n", canonical_json(message))) && flush();
}

bool EventStream::send_bytes(std::string_view type, std::string_view bytes) {
  bytes_type_ = type;
  return write(bytes) && flush();
}

bool EventStream::end_with(const Response& response) {
  if (bytes_type_) {
    bool is_whole = !response.is_cut;
    response.body.write([&](std::string_view piece) { is_whole = is_whole && write(piece); });
    return is_whole && (!is_chunked_ || stream_.write("0\r\n\r\n")) && flush();
  }
  const std::string_view last = response.status == 200 ? "result" : "error";
  bool is_sent = write(fmt::format("event: {}\ndata: ", has_messages_ ? "message" : last));
  response.body.write([&](std::string_view piece) { is_sent = is_sent && write(piece); });
  return is_sent && write("\n") && (!is_chunked_ || stream_.write("0\r\n\r\n")) && flush();
}

}  // namespace policyc::gateway
