#include "runtime/broker/http/reply.h"

namespace policyc::broker {
namespace {

constexpr Duration closing_timeout = seconds(5);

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
  return broker::send_piece(client_, is_chunked_, piece);
}

Result<> Reply::send_end(const net::Fields& trailers) {
  return end_body(client_, is_chunked_, trailers);
}

ConnectionAction Reply::connection_action() const {
  return keeps_alive_ ? ConnectionAction::keep_alive : ConnectionAction::close;
}

ConnectionAction Reply::fail_with(unsigned status, std::string_view text) {
  if (has_begun_) return break_off();
  keeps_alive_ = can_go_on(request_);
  if (!send_notice(client_, status, text, request_.head().method, keeps_alive_))
    return ConnectionAction::abort;
  return connection_action();
}

ConnectionAction Reply::break_off() {
  client_.limit_time(net::from_now(closing_timeout));
  std::ignore = client_.flush();
  // Only the end of the connection delimits such a client's response.
  if (request_.head().is_http_1_0) client_.reset_on_close();
  return ConnectionAction::abort;
}

Result<> send_notice(net::Stream& to, unsigned status, std::string_view text,
                     std::string_view method, bool keeps_alive) {
  to.limit_time(net::from_now(seconds(30)));
  net::Fields fields{{"Content-Type", "text/plain; charset=utf-8"},
                     {"X-Content-Type-Options", "nosniff"},
                     framing_field(text.size())};
  if (!keeps_alive) fields.push_back({"Connection", "close"});
  TRY(to.write(response_head(status, status == 403 ? "Forbidden" : "Bad Gateway", fields)));
  if (method != "HEAD") TRY(to.write(text));
  return to.flush();
}

}  // namespace policyc::broker
