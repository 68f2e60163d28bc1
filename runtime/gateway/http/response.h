// What the server sends back.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <memory>
#include "runtime/gateway/core/file_calls.h"
#include "runtime/gateway/core/gateway.h"
#include "runtime/gateway/e2b/wire.h"
#include "runtime/net/head.h"

namespace policyc::gateway {

// Bytes of a known length. They are made while they are sent, so they need never be held whole.
struct Body {
  using Sink = std::function<void(std::string_view piece)>;

  Size length{};
  std::function<void(const Sink&)> write = [](const Sink& /*sink*/) {};
  std::shared_ptr<Fd> file{};  // in place of `write`
};
Body text_body(std::string text);
// Canonical JSON and a line break.
Body json_body(Json value);

struct Response {
  unsigned status = 200;
  std::string_view type = "application/json";
  Body body{};
  net::Fields fields{};
  std::string job_under_way{};  // the id of the job in the body, if that has not ended
  std::string phrase{};         // for a status that is not in the table
  bool has_wrong_token = false;
  bool is_cut = false;       // if a stream has begun, it must end as a broken one
  bool is_streamed = false;  // its length is not known
  std::optional<Detour> detour{};
  bool is_sent = false;  // another member's answer has gone in its place
};

struct Status {
  unsigned number;
  std::string_view phrase;
  std::string_view code;  // of an error that the transport finds
  std::string_view meaning;
};
const std::vector<Status>& statuses();

Response response_of(Reply reply);
Response response_of(e2b::Answer answer);
// A file that a browser saves, and never shows or runs.
Response response_of(DownloadOrRefusal download);
// In the shape of the core's errors.
Response refusal(unsigned status, std::string_view message);
std::string head_of(const Response& response, bool keeps_alive);

}  // namespace policyc::gateway
