#include "runtime/broker/reply.h"

namespace policyc::broker {
namespace {

constexpr Duration parting_time = seconds(5);

// The rest of an unread body would be taken for the next request.
bool can_go_on(const net::MessageParser& request) {
  return request.head().keeps_alive && !request.head().is_http_1_0 && request.is_done();
}

}  // namespace

Result<> Reply::send_interim(const net::Head& head) {
  if (request_.head().is_http_1_0) return {};
  TRY(client_.write(response_head(head.status, head.phrase, head.fields)));
  return client_.flush();
}

Result<> Reply::send_head(const net::Head& head, bool has_body) {
  has_begun_ = true;
  is_chunked_ = has_body && !head.content_length && !request_.head().is_http_1_0;
  keeps_alive_ = can_go_on(request_);
  net::Fields fields = head.fields;
  if (has_body && !is_chunked_) net::remove_fields(fields, "trailer");
  if (head.content_length || is_chunked_) fields.push_back(framing_field(head.content_length));
  if (!keeps_alive_) fields.push_back({"Connection", "close"});
  return client_.write(response_head(head.status, head.phrase, fields));
}

Result<> Reply::send_piece(std::string_view piece) {
  return policyc::send_piece(client_, is_chunked_, piece);
}

Result<> Reply::send_end(const net::Fields& trailers) {
  return end_body(client_, is_chunked_, trailers);
}

Afterwards Reply::afterwards() const {
  return keeps_alive_ ? Afterwards::kept : Afterwards::closed;
}

Afterwards Reply::fail_with(unsigned status, std::string_view text) {
  if (has_begun_) return break_off();
  keeps_alive_ = can_go_on(request_);
  if (!send_notice(client_, status, text, request_.head().method, keeps_alive_))
    return Afterwards::broken;
  return afterwards();
}

Afterwards Reply::break_off() {
  client_.limit_time(net::from_now(parting_time));
  std::ignore = client_.flush();
  // Only the end of the connection delimits such a client's response.
  if (request_.head().is_http_1_0) client_.reset_on_close();
  return Afterwards::broken;
}

}  // namespace policyc::broker
