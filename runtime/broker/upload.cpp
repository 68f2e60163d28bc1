#include "runtime/broker/upload.h"

#include "runtime/broker/http/forwarding.h"

namespace policyc::broker {

Result<> Upload::start() {
  return task_.start([this] {
    const Result<> sent = send();
    if (sent || is_stopped_) return;
    failure_ = sent.error();
    server_.give_up();
  });
}

void Upload::stop() {
  if (!task_.is_running()) return;
  is_stopped_ = true;
  client_.give_up();
  server_.give_up();
  task_.join();
}

// When the server stops taking the body, its answer may still be there to read. The rest is then
// read and dropped, since many clients read nothing until they have sent it all.
Result<> Upload::send() {
  bool is_taken = true;
  const Sink sink = [&](std::string_view piece) -> Result<> {
    if (!is_taken) return {};
    TRY(plan_.meter({piece.size()}));
    is_taken = send_piece(server_, plan_.is_chunked, piece).has_value();
    return {};
  };
  const BeforeWait flush = [&]() -> Result<Duration> {
    is_taken = is_taken && server_.flush();
    return never;
  };
  TRY(plan_.whole_body ? sink(*plan_.whole_body) : receive_body(client_, request_, sink, flush));
  net::Fields trailers = request_trailers_to_forward(request_.trailers());
  net::remove_fields(trailers, plan_.credential_field);
  is_whole_ = is_taken && end_body(server_, plan_.is_chunked, trailers);
  return {};
}

}  // namespace policyc::broker
