#include "runtime/broker/exchange.h"

#include <algorithm>

#include "runtime/broker/http/destination.h"
#include "runtime/broker/http/forwarding.h"
#include "runtime/broker/http/json_body.h"
#include "runtime/broker/response_filter.h"
#include "runtime/broker/wire.h"
#include "runtime/format/network/suggestion.h"

namespace policyc {
namespace {

constexpr std::size_t notice_limit = 2000;

class Exchange {
 public:
  Exchange(Services& services, Stream& client, MessageParser& request, const Url& url,
           KeptUpstream& kept)
      : services_(services),
        client_(client),
        request_(request),
        head_(request.head()),
        url_(url),
        kept_(kept),
        verdict_(judge_request(services.rules, head_.method, url)),
        decision_(decision_of(DecisionKind::request, head_.method, url, verdict_)) {}

  Afterwards run();

 private:
  Result<> carry_out();
  Result<> admit();
  Result<> read_body_under_schemas();
  Result<> connect();
  Result<> send_request();
  Result<> send_body();
  Result<> relay_response(MessageParser& response);
  Result<> judge_location(const Head& response);
  Afterwards answer_failure(Error error);

  Result<> invite_body();
  Failure refuse(std::string why, std::string rule, std::string allowed_by = "");
  // Makes a failure a refusal by the block.
  Result<> enforce(const Result<>& check);
  [[nodiscard]] Size declared_size() const;
  [[nodiscard]] bool can_go_on() const;

  Services& services_;
  Stream& client_;
  MessageParser& request_;
  const Head& head_;
  const Url& url_;
  KeptUpstream& kept_;
  const RequestVerdict verdict_;
  NetworkDecision decision_;

  Budget* budget_ = nullptr;
  Fields fields_;
  std::optional<std::string> whole_body_;
  Upstream upstream_;
  bool is_reused_ = false;
  bool is_upstream_broken_ = false;
  std::uint64_t number_ = 0;  // once it is forwarded

  bool is_refused_ = false;
  std::string allowed_by_;
  // From here on, a failure can only be shown by breaking the connection.
  bool is_answering_ = false;
};

Afterwards Exchange::run() {
  const Result<> outcome = carry_out();
  if (!outcome) return answer_failure(outcome.error());
  services_.reporter.decided(number_, decision_);
  return can_go_on() ? Afterwards::kept : Afterwards::closed;
}

Result<> Exchange::carry_out() {
  TRY(admit());
  TRY(read_body_under_schemas());
  TRY(connect());
  // A server may answer, and close, before it has read the body.
  if (auto sent = send_request(); !sent && !is_upstream_broken_) return sent;
  auto response = TRY(receive_response(*upstream_.stream, head_.method));
  if (!response) {
    // A kept connection may close at any time. The client knows whether to try again; we never do.
    is_answering_ = is_reused_ && is_safe_method(head_.method);
    return fail("{} closed the connection without an answer", url_.host);
  }
  decision_.status = response->head().status;
  TRY(relay_response(*response));
  if (response->head().keeps_alive && !is_upstream_broken_)
    kept_ = {std::move(upstream_), origin_of(url_), verdict_.network};
  return {};
}

Result<> Exchange::admit() {
  if (!verdict_.allowed) return refuse(verdict_.explanation, verdict_.rule, verdict_.allowed_by);
  budget_ = &services_.budgets.at(verdict_.network);
  // Some clients offer h2c with every plain request, and do without it.
  const auto upgrades = items_of(head_.fields, "upgrade");
  if (std::ranges::any_of(upgrades, [](const std::string& to) { return to != "h2c"; }))
    return refuse("the broker allows no change of protocol", "default");
  TRY(enforce(budget_->check_request(declared_size())));
  client_.limit_time(budget_->deadline());

  fields_ = request_fields_to_forward(head_.fields);
  if (!services_.keyring.redactor().is_idle()) {
    set_field(fields_, {"Accept-Encoding", narrowed_accept_encoding(fields_)});
  }
  // In parts, a secret that the host has kept would not be found. It may ignore these anyway.
  if (is_given_a_secret(services_.rules, url_.host)) {
    for (const char* name : {"range", "if-range", "request-range"}) remove_fields(fields_, name);
  }
  return {};
}

Result<> Exchange::read_body_under_schemas() {
  for (const RequestRule* rule : verdict_.allows) {
    if (!rule->schema) continue;
    const auto check = [&]() -> Result<> {
      TRY(check_json_fields(fields_));
      if (!whole_body_) {
        std::string& body = whole_body_.emplace();
        TRY(invite_body());
        TRY(receive_body(client_, request_, [&](std::string_view piece) -> Result<> {
          if (body.size() + piece.size() > json_body_limit.bytes)
            return fail("it is longer than {}", to_string(json_body_limit));
          body += piece;
          return {};
        }));
      }
      return check_json_body(*whole_body_, services_.schemas.at(rule));
    };
    if (const auto checked = check(); !checked) {
      return refuse(fmt::format("the body does not satisfy the schema of {}: {}", rule->rule,
                                checked.error().message),
                    rule->rule);
    }
  }
  return {};
}

Result<> Exchange::connect() {
  // A name leaves with its look-up and its handshake, so it counts even if no server is reached.
  TRY(enforce(budget_->take_request(declared_size())));
  services_.reporter.connecting(decision_);
  KeptUpstream kept = std::exchange(kept_, {});
  is_reused_ = kept.network == verdict_.network && kept.origin == origin_of(url_) &&
               kept.upstream.stream->is_quiet();
  if (is_reused_) {
    upstream_ = std::move(kept.upstream);
  } else {
    kept = {};
    const auto route = Route::judge(url_.host, TRY(services_.dialer.resolve(url_.host)),
                                    verdict_.network->addresses);
    if (!route) {
      const auto& [address, explanation] = route.error();
      decision_.address = to_string(address);
      return refuse(explanation, verdict_.network->rule, suggest_address(address));
    }
    upstream_ = TRY(services_.dialer.connect(url_, *route, budget_->deadline()));
  }
  decision_.address = to_string(upstream_.address);
  return {};
}

Result<> Exchange::send_request() {
  if (const std::string& secret = verdict_.network->credential; !secret.empty()) {
    auto header = services_.keyring.header_for(secret);
    if (!header) return refuse(header.error().message, verdict_.network->rule);
    set_field(fields_, std::move(*header));
  }
  // Other requests had their turns while this one was connecting.
  TRY(enforce(budget_->check_time()));
  TRY(enforce(budget_->take_upload(declared_size())));
  if (whole_body_ || head_.content_length) {
    fields_.push_back(framing_field(declared_size().bytes));
  } else if (head_.is_chunked) {
    fields_.push_back(framing_field(std::nullopt));
  }
  decision_.credential = verdict_.network->credential;
  number_ = services_.reporter.forwarding(decision_);
  TRY(upstream_.stream->write(request_head(head_.method, url_, fields_)));
  return send_body();
}

Result<> Exchange::send_body() {
  Stream& server = *upstream_.stream;
  const bool is_chunked = head_.is_chunked && !whole_body_;
  const auto note = [&](Result<> sent) {
    is_upstream_broken_ = !sent;
    return sent;
  };
  const Sink sink = [&](std::string_view piece) -> Result<> {
    if (is_chunked) TRY(enforce(budget_->take_upload({piece.size()})));
    decision_.sent.bytes += piece.size();
    TRY(note(send_piece(server, is_chunked, piece)));
    return client_.buffered().empty() ? note(server.flush()) : Result<>();
  };
  if (whole_body_) {
    TRY(sink(*whole_body_));
  } else {
    TRY(invite_body());
    TRY(receive_body(client_, request_, sink, &server));
  }
  return note(end_body(server, is_chunked));
}

Result<> Exchange::relay_response(MessageParser& response) {
  const bool has_body = !response.is_done();
  auto filter =
      TRY(ResponseFilter::create(response.head(), has_body, services_.keyring.redactor()));
  TRY(judge_location(filter.head()));
  if (has_body)
    TRY(enforce(budget_->check_download({}, {response.head().content_length.value_or(0)})));

  const auto length = filter.head().content_length;
  const bool is_chunked = has_body && !length && !head_.is_http_1_0;
  Fields fields = filter.head().fields;
  if (length || is_chunked) fields.push_back(framing_field(length));
  if (!can_go_on()) fields.push_back({"Connection", "close"});
  is_answering_ = true;
  TRY(client_.write(response_head(filter.head().status, filter.head().phrase, fields)));

  const Meter meter = [&](Size so_far, Size more) -> Result<> {
    TRY(budget_->take_download(so_far, more));
    decision_.received.bytes += more.bytes;
    return {};
  };
  const Sink deliver = [&](std::string_view piece) {
    return send_piece(client_, is_chunked, piece);
  };
  const Sink sink = [&](std::string_view piece) { return filter.feed(piece, meter, deliver); };
  TRY(receive_body(*upstream_.stream, response, sink, &client_));
  TRY(filter.finish(deliver));
  return end_body(client_, is_chunked);
}

// The client follows a redirect itself, so the next request gets only its own block's credential.
Result<> Exchange::judge_location(const Head& response) {
  const auto location = TRY(location_of(response));
  if (!location) return {};
  const std::string_view method = method_after_redirect(head_.method, response.status);
  const auto next = resolve_location(url_, *location);
  RequestVerdict verdict{.rule = "default"};
  if (next) {
    verdict = judge_redirect(services_.rules, *verdict_.network, url_, method, *next);
    if (verdict.allowed) return {};
  } else {
    verdict.explanation = next.error().message;
  }
  NetworkDecision hop = decision_of(DecisionKind::request, method, next.value_or(url_), verdict);
  hop.detail = fmt::format("a redirect to {}: {}", *location, verdict.explanation);
  services_.reporter.decided(0, hop, verdict.allowed_by);
  return refuse(hop.detail, verdict.rule, verdict.allowed_by);
}

Afterwards Exchange::answer_failure(Error error) {
  if (budget_ != nullptr && !is_refused_) {
    if (auto in_time = enforce(budget_->check_time()); !in_time) error = in_time.error();
  }
  if (upstream_.stream && number_ != 0) upstream_.stream->reset_on_close();
  upstream_.stream.reset();
  decision_.detail = error.message;
  services_.reporter.decided(number_, decision_, allowed_by_);
  if (is_answering_) {
    client_.limit_time(from_now(seconds(5)));
    std::ignore = client_.flush();
    // Only the end of the connection delimits such a client's response.
    if (head_.is_http_1_0) client_.reset_on_close();
    return Afterwards::broken;
  }
  const std::string text = is_refused_
                               ? refusal_text(services_.reporter, error.message, allowed_by_)
                               : fmt::format("policyc could not complete this request: {}\n",
                                             services_.reporter.safe(error.message, notice_limit));
  if (!send_notice(client_, is_refused_ ? 403 : 502, text, head_.method, can_go_on()))
    return Afterwards::broken;
  return can_go_on() ? Afterwards::kept : Afterwards::closed;
}

Result<> Exchange::invite_body() {
  const auto expected = items_of(head_.fields, "expect");
  if (request_.is_done() || head_.is_http_1_0 || std::ranges::count(expected, "100-continue") == 0)
    return {};
  TRY(client_.write(response_head(100, "Continue", {})));
  return client_.flush();
}

Failure Exchange::refuse(std::string why, std::string rule, std::string allowed_by) {
  is_refused_ = true;
  allowed_by_ = std::move(allowed_by);
  if (number_ == 0 && decision_.allowed) {
    decision_.allowed = false;
    decision_.rule = std::move(rule);
    decision_.reason.clear();
  }
  return Failure(Error{std::move(why)});
}

Result<> Exchange::enforce(const Result<>& check) {
  return check ? check : refuse(check.error().message, verdict_.network->rule);
}

Size Exchange::declared_size() const {
  return {whole_body_ ? whole_body_->size() : head_.content_length.value_or(0)};
}

// The rest of an unread body would be taken for the next request.
bool Exchange::can_go_on() const {
  return head_.keeps_alive && !head_.is_http_1_0 && request_.is_done();
}

}  // namespace

Afterwards exchange(Services& services, Stream& client, MessageParser& request, const Url& url,
                    KeptUpstream& kept) {
  return Exchange(services, client, request, url, kept).run();
}

std::string refusal_text(const Reporter& reporter, std::string_view why,
                         std::string_view allowed_by) {
  std::string text =
      fmt::format("policyc refused this request: {}\n", reporter.safe(why, notice_limit));
  if (!allowed_by.empty())
    text += fmt::format("The policy would need: {}\n", reporter.safe(allowed_by, notice_limit));
  return text;
}

}  // namespace policyc
