// `Exchange::carry_out` lists the steps. For `GET https://example.com/a`:
//
//   admit            do a rule and the quotas allow it?
//   check_schemas    if a rule gives a schema, read the body and check it
//   connect          take the kept connection, or resolve, judge the addresses and dial
//   prepare_request  add the credential, and tell the supervisor before any byte leaves
//   ask              send it, and read the response's head
//   settle_range     ask again for the whole, if the edge of a part could cut a secret in two
//   relay_response   judge a redirect, and pass the body on, counted and masked
//   open_websocket   or instead, pass on a 101 that answers a WebSocket's handshake
//
// A step that fails through `refuse` gives the job a 403, and any other failure a 502. Once the
// response has begun, either can only break it off. Every outcome is reported as a decision.
#include "runtime/broker/exchange.h"

#include <algorithm>

#include "runtime/broker/http/destination.h"
#include "runtime/broker/http/fields.h"
#include "runtime/broker/http/request_body.h"
#include "runtime/broker/masking/response_filter.h"
#include "runtime/broker/package_exchange.h"
#include "runtime/broker/websocket/handshake.h"
#include "runtime/broker/websocket_relay.h"
#include "runtime/rules/network/suggestion.h"

namespace policyc::broker {
namespace {

constexpr std::size_t notice_limit = 2000;

class Exchange {
 public:
  Exchange(JobContext& job, net::Stream& client, net::MessageParser& request, const Url& url,
           KeptUpstream& kept)
      : job_(job),
        client_(client),
        request_(request),
        head_(request.head()),
        url_(url),
        kept_(kept),
        reply_(client, request),
        search_mode_(search_mode_of(job.rules, url.host)),
        method_(asks_for_websocket(head_) ? websocket_method : head_.method),
        verdict_(judge_request(job.rules, method_, url)),
        decision_(decision_of(DecisionKind::request, method_, url, verdict_)) {}

  ConnectionAction run();

 private:
  Result<> carry_out();
  Result<> admit();
  Result<> check_upgrade();
  void ask_for_what_can_be_searched();
  Result<> check_schemas();
  Result<> check_schema(const Schema& schema);
  Result<> connect();
  Result<> dial();
  Result<> prepare_request();
  Result<> add_credential();
  Result<> ask();
  Result<> ask_again();
  Result<> start_upload();
  Result<> settle_range();
  Result<> relay_response(net::MessageParser& response);
  Result<> judge_location();
  Result<> open_websocket();
  void end_upload(Result<>& outcome);
  ConnectionAction answer_failure(Error error);

  Failure refuse(std::string why, std::string rule, std::string allowed_by = "");
  // Makes a failure a refusal by the block.
  Result<> enforce(const Result<>& check);
  [[nodiscard]] Size declared_size() const;
  [[nodiscard]] bool has_body() const { return head_.is_chunked || declared_size().bytes > 0; }
  [[nodiscard]] bool expects_continue() const;
  [[nodiscard]] bool can_ask_again() const { return is_safe_method(head_.method) && !has_body(); }

  JobContext& job_;
  net::Stream& client_;
  net::MessageParser& request_;
  const net::Head& head_;
  const Url& url_;
  KeptUpstream& kept_;
  Reply reply_;
  const SearchMode search_mode_;
  const std::string_view method_;  // as the rules name it
  const RequestVerdict verdict_;
  NetworkDecision decision_;

  Budget* budget_ = nullptr;
  net::Fields fields_;
  std::string credential_field_;
  std::optional<Handshake> handshake_;
  std::optional<ByteRange> range_;
  std::optional<std::string> whole_body_;
  bool sends_chunks_ = false;
  Upstream upstream_;
  std::unique_ptr<Upload> upload_;
  // It was kept, and has not answered this request: the server may have closed it meanwhile.
  bool may_be_stale_ = false;
  std::uint64_t number_ = 0;  // once it is forwarded

  std::optional<net::MessageParser> response_;
  net::Head answer_;  // the response's head, as the job is to see it
  Window window_;

  bool is_refused_ = false;
  std::string allowed_by_;
};

ConnectionAction Exchange::run() {
  if (verdict_.allowed && !verdict_.network->packages.empty())
    return exchange_package(job_, client_, request_, url_, *verdict_.network, kept_);
  Result<> outcome = carry_out();
  end_upload(outcome);
  if (!outcome) return answer_failure(outcome.error());
  if (answer_.status == 101) {
    relay_websocket(job_, client_, *upstream_.stream, *verdict_.network, number_, decision_);
    return ConnectionAction::abort;
  }
  job_.reporter.decided(number_, decision_);
  if (upload_ && !upload_->is_whole()) {
    upstream_.stream->reset_on_close();
  } else if (answer_.keeps_alive) {
    kept_ = {std::move(upstream_), origin_of(url_), verdict_.network};
  }
  return reply_.connection_action();
}

Result<> Exchange::carry_out() {
  TRY(admit());
  TRY(check_schemas());
  TRY(connect());
  TRY(prepare_request());
  TRY(ask());
  if (!response_ && may_be_stale_ && can_ask_again()) TRY(ask_again());
  TRY(settle_range());
  if (!response_) return fail("{} closed the connection without an answer", url_.host);
  // A refusal or a redirect is passed on, but `allow WEBSOCKET` is no leave to read a page.
  return handshake_ && answer_.status < 300 ? open_websocket() : relay_response(*response_);
}

Result<> Exchange::admit() {
  if (head_.method == websocket_method)
    return refuse("a WebSocket opens with a GET that has `Upgrade: websocket`", "default");
  if (!verdict_.allowed) return refuse(verdict_.explanation, verdict_.rule, verdict_.allowed_by);
  budget_ = &job_.budgets.at(verdict_.network);
  TRY(check_upgrade());
  TRY(enforce(budget_->check_request(declared_size())));
  client_.limit_time(budget_->deadline());

  fields_ = request_fields_to_forward(head_.fields);
  if (head_.is_http_1_0) {
    net::remove_fields(fields_, "expect");
  } else if (std::ranges::count(net::items_of(head_.fields, "te"), "trailers") != 0) {
    fields_.insert(fields_.end(), {{"TE", "trailers"}, {"Connection", "TE"}});
  }
  if (search_mode_ == SearchMode::thorough) ask_for_what_can_be_searched();
  if (handshake_) handshake_->ask(fields_);
  return {};
}

Result<> Exchange::check_upgrade() {
  if (method_ == websocket_method) {
    auto started = within("the WebSocket's handshake", Handshake::start(head_));
    if (!started) return refuse(started.error().message, "default");
    handshake_ = std::move(*started);
    return {};
  }
  // Some clients offer h2c with every plain request, and do without it.
  const auto upgrades = net::items_of(head_.fields, "upgrade");
  if (std::ranges::all_of(upgrades, [](const std::string& to) { return to == "h2c"; })) return {};
  return refuse("the broker allows no change of protocol, other than a GET to WebSocket",
                "default");
}

void Exchange::ask_for_what_can_be_searched() {
  net::set_field(fields_, {"Accept-Encoding", narrowed_accept_encoding(fields_)});
  net::remove_fields(fields_, "request-range");
  if (head_.method == "GET") range_ = ByteRange::widen(fields_, job_.keyring.longest_spelling());
}

Result<> Exchange::check_schemas() {
  for (const RequestRule* rule : verdict_.allows) {
    if (!rule->schema) continue;
    if (const auto checked = check_schema(job_.schemas.at(rule)); !checked) {
      return refuse(fmt::format("the body does not satisfy the schema of {}: {}", rule->rule,
                                checked.error().message),
                    rule->rule);
    }
  }
  return {};
}

Result<> Exchange::check_schema(const Schema& schema) {
  TRY(check_json_fields(fields_));
  if (!whole_body_) {
    // The server hears nothing until the body is judged, so it cannot be the one to ask for it.
    if (expects_continue()) TRY(reply_.send_interim({.status = 100, .phrase = "Continue"}));
    net::remove_fields(fields_, "expect");
    whole_body_ = TRY(receive_json_body(client_, request_));
  }
  return check_json_body(*whole_body_, schema);
}

Result<> Exchange::connect() {
  // A name leaves with its look-up and its handshake, so it counts even if no server is reached.
  TRY(enforce(budget_->take_request(declared_size())));
  job_.reporter.connecting(decision_);
  KeptUpstream kept = std::exchange(kept_, {});
  may_be_stale_ = kept.network == verdict_.network && kept.origin == origin_of(url_) &&
                  kept.upstream.stream->is_quiet();
  if (!may_be_stale_) {
    kept = {};
    return dial();
  }
  upstream_ = std::move(kept.upstream);
  decision_.address = to_string(upstream_.address);
  return {};
}

Result<> Exchange::dial() {
  const auto route =
      Route::judge(url_.host, TRY(job_.dialer.resolve(url_.host)), verdict_.network->addresses);
  if (!route) {
    const auto& [address, explanation] = route.error();
    decision_.address = to_string(address);
    return refuse(explanation, verdict_.network->rule, suggest_address(address));
  }
  upstream_ = TRY(job_.dialer.connect(url_, *route, budget_->deadline()));
  upstream_.stream->serve_only(&client_);
  decision_.address = to_string(upstream_.address);
  return {};
}

Result<> Exchange::prepare_request() {
  TRY(add_credential());
  // Other requests had their turns while this one was connecting.
  TRY(enforce(budget_->check_time()));
  TRY(enforce(budget_->take_upload(declared_size())));
  sends_chunks_ = head_.is_chunked && (!whole_body_ || !request_.trailers().empty());
  if (sends_chunks_) {
    fields_.push_back(framing_field(std::nullopt));
  } else {
    net::remove_fields(fields_, "trailer");
    if (whole_body_ || head_.content_length)
      fields_.push_back(framing_field(declared_size().bytes));
  }
  decision_.credential = verdict_.network->credential;
  number_ = job_.reporter.forwarding(decision_);
  return {};
}

Result<> Exchange::add_credential() {
  if (verdict_.network->credential.empty()) return {};
  auto header = job_.keyring.header_for(verdict_.network->credential);
  if (!header) return refuse(header.error().message, verdict_.network->rule);
  credential_field_ = header->name;
  net::set_field(fields_, std::move(*header));
  return {};
}

// A server that has closed may have answered first, so reading shows whether a write mattered.
Result<> Exchange::ask() {
  net::Stream& server = *upstream_.stream;
  std::ignore = server.write(request_head(head_.method, url_, fields_));
  if (has_body()) {
    TRY(start_upload());
  } else {
    std::ignore = server.flush();
  }
  response_ = TRY(receive_response(server, method_, [&](const net::Head& interim) {
    may_be_stale_ = false;
    return reply_.send_interim(head_to_forward(interim, job_.keyring.redactor()));
  }));
  if (!response_) return {};
  may_be_stale_ = false;
  answer_ = response_->head();
  decision_.status = answer_.status;
  return {};
}

Result<> Exchange::ask_again() {
  may_be_stale_ = false;
  upstream_ = {};
  // The server may have seen the first, so the quota counts both.
  TRY(enforce(budget_->take_request({})));
  TRY(dial());
  TRY(add_credential());
  return ask();
}

Result<> Exchange::start_upload() {
  const auto meter = [this](Size more) -> Result<> {
    if (head_.is_chunked && !whole_body_) TRY(enforce(budget_->take_upload(more)));
    decision_.sent.bytes += more.bytes;
    return {};
  };
  upload_ =
      std::make_unique<Upload>(client_, request_, *upstream_.stream,
                               Upload::Plan{whole_body_, sends_chunks_, credential_field_, meter});
  return upload_->start();
}

// The job may not choose where a part is cut, unless what lies beyond the cut is searched too.
Result<> Exchange::settle_range() {
  if (search_mode_ != SearchMode::thorough || !response_ || response_->is_done()) return {};
  const auto window =
      range_ && !is_encoded(answer_.fields) ? range_->narrow(answer_) : std::nullopt;
  if (window) {
    window_ = *window;
    decision_.status = answer_.status;
    return {};
  }
  if (!is_byte_part(answer_, head_.method, fields_) || !may_choose_a_part(fields_)) return {};
  if (!can_ask_again() || !remove_ranges(fields_))
    return fail("the response is a part that cannot be searched for secrets; ask with `Range`");
  range_.reset();
  TRY(ask_again());
  return settle_range();
}

Result<> Exchange::relay_response(net::MessageParser& response) {
  const bool has_content = !response.is_done();
  TRY(judge_location());
  if (has_content) TRY(enforce(budget_->check_download({}, {answer_.content_length.value_or(0)})));

  const Meter meter = [&](Size so_far, Size more) -> Result<> {
    TRY(enforce(budget_->take_download(so_far, more)));
    decision_.received.bytes += more.bytes;
    return {};
  };
  ResponseFilter filter(job_.keyring.redactor(), search_mode_,
                        {[&](const net::Head& head) { return reply_.send_head(head, has_content); },
                         [&](std::string_view piece) { return reply_.send_piece(piece); }, meter});
  TRY(filter.start(answer_, has_content, window_));
  Result<> fed;
  const Sink sink = [&](std::string_view piece) { return fed = filter.feed(piece); };
  const BeforeWait pass_on = [&]() -> Result<Instant> {
    if (monotonic_time() >= filter.due()) TRY(filter.release());
    TRY(client_.flush());
    return filter.due();
  };
  if (auto received = receive_body(*upstream_.stream, response, sink, pass_on); !received) {
    // The job gets what came before the cut, as it would from the server.
    if (fed) std::ignore = filter.release();
    return received;
  }
  TRY(filter.finish());
  if (filter.has_masked()) decision_.detail = masked_detail;
  return reply_.send_end(filter.trailers_to_forward(response.trailers()));
}

// The client follows a redirect itself, so the next request gets only its own block's credential.
Result<> Exchange::judge_location() {
  const auto sent = TRY(location_of(answer_));
  if (!sent) return {};
  const std::string location = job_.keyring.redactor().masked(*sent);
  const std::string_view method = method_after_redirect(method_, answer_.status);
  const auto next = resolve_location(url_, handshake_ ? with_http_scheme(location) : location);
  RequestVerdict verdict{.rule = "default"};
  if (next) {
    verdict = judge_redirect(job_.rules, *verdict_.network, url_, method, *next);
    if (verdict.allowed) {
      for (net::Field& field : answer_.fields) {
        if (net::matches_field_name("location", field.name))
          field.value = location_to_forward(location, *next);
      }
      return {};
    }
  } else {
    verdict.explanation = next.error().message;
  }
  NetworkDecision hop = decision_of(DecisionKind::request, method, next.value_or(url_), verdict);
  hop.detail = fmt::format("a redirect to {}: {}", location, verdict.explanation);
  job_.reporter.decided(0, hop, verdict.allowed_by);
  return refuse(hop.detail, verdict.rule, verdict.allowed_by);
}

Result<> Exchange::open_websocket() {
  if (answer_.status != 101)
    return fail("{} answered {}, and did not open a WebSocket", url_.host, answer_.status);
  if (auto checked = handshake_->check(answer_); !checked) {
    decision_.status = 0;  // in a receipt, 101 means that it opened
    return checked;
  }
  net::Head head = head_to_forward(answer_, job_.keyring.redactor());
  handshake_->answer(head.fields);
  return reply_.send_interim(head);
}

void Exchange::end_upload(Result<>& outcome) {
  if (!upload_) return;
  // A server that answers early with success may go on reading. Any other answer ends the request.
  const bool has_started = decision_.sent.bytes > 0 || !expects_continue();
  if (outcome && answer_.status < 300 && has_started) upload_->await_end();
  upload_->stop();
  if (const auto& failure = upload_->failure()) {
    decision_.detail = failure->message;
    if (!outcome) outcome = Failure(*failure);
  }
  if (declared_size() > decision_.sent)
    budget_->return_upload({declared_size().bytes - decision_.sent.bytes});
}

ConnectionAction Exchange::answer_failure(Error error) {
  if (budget_ != nullptr && !is_refused_) {
    if (auto in_time = enforce(budget_->check_time()); !in_time) error = in_time.error();
  }
  if (upstream_.stream && number_ != 0) upstream_.stream->reset_on_close();
  upstream_.stream.reset();
  decision_.detail = error.message;
  job_.reporter.decided(number_, decision_, allowed_by_);
  if (is_refused_)
    return reply_.fail_with(403, refusal_text(job_.reporter, error.message, allowed_by_));
  // The client knows whether it can send the body again.
  if (may_be_stale_ && is_safe_method(head_.method)) return reply_.break_off();
  return reply_.fail_with(502, failure_text(job_.reporter, error.message));
}

bool Exchange::expects_continue() const {
  return has_body() && std::ranges::count(net::items_of(fields_, "expect"), "100-continue") != 0;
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

}  // namespace

ConnectionAction exchange(JobContext& job, net::Stream& client, net::MessageParser& request,
                          const Url& url, KeptUpstream& kept) {
  return Exchange(job, client, request, url, kept).run();
}

std::string refusal_text(const Reporter& reporter, std::string_view why,
                         std::string_view allowed_by) {
  std::string text =
      fmt::format("policyc refused this request: {}\n", reporter.safe(why, notice_limit));
  if (!allowed_by.empty())
    text += fmt::format("The policy would need: {}\n", reporter.safe(allowed_by, notice_limit));
  return text;
}

std::string failure_text(const Reporter& reporter, std::string_view why) {
  return fmt::format("policyc could not complete this request: {}\n",
                     reporter.safe(why, notice_limit));
}

}  // namespace policyc::broker
