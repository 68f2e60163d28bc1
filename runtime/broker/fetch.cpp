#include "runtime/broker/fetch.h"

#include "runtime/broker/http/destination.h"
#include "runtime/broker/http/wire.h"
#include "runtime/broker/masking/response_filter.h"
#include "runtime/rules/network/suggestion.h"

namespace policyc::broker {
namespace {

// One request of a fetch. The supervisor bounds the time of them all.
class Hop {
 public:
  Hop(JobContext& job, const FetchRule& rule, const Url& url)
      : job_(job),
        rule_(rule),
        url_(url),
        verdict_(judge_fetch(job.rules, rule, url)),
        decision_(decision_of(DecisionKind::fetch, "GET", url, verdict_)),
        allowed_by_(verdict_.allowed_by) {}

  // Where it is sent on to, or nothing once the body is written.
  Result<std::optional<Url>> run(bool has_credential, int output) {
    auto next = carry_out(has_credential, output);
    if (!next) decision_.detail = next.error().message;
    job_.reporter.decided(number_, decision_, allowed_by_);
    return next;
  }

 private:
  Result<std::optional<Url>> carry_out(bool has_credential, int output) {
    if (!verdict_.allowed) return fail("{}", verdict_.explanation);
    const Upstream upstream = TRY(connect());
    net::Stream& server = *upstream.stream;
    TRY(ask(server, has_credential));
    auto response = TRY(receive_response(server, "GET"));
    if (!response) return fail("{} closed the connection without an answer", url_.host);
    decision_.status = response->head().status;
    const net::Head head = head_to_forward(response->head(), job_.keyring.redactor());
    if (const auto location = TRY(location_of(head)))
      return TRY(within("its redirect", resolve_location(url_, *location)));
    if (decision_.status != 200) return fail("the server answered {}", decision_.status);
    TRY(save(server, *response, output));
    return std::nullopt;
  }

  Result<Upstream> connect() {
    job_.reporter.connecting(decision_);
    const auto& ranges =
        verdict_.network != nullptr ? verdict_.network->addresses : rule_.addresses;
    const auto route = Route::judge(url_.host, TRY(job_.dialer.resolve(url_.host)), ranges);
    if (!route) {
      decision_.allowed = false;
      decision_.address = to_string(route.error().address);
      allowed_by_ = suggest_address(route.error().address);
      return fail("{}", route.error().explanation);
    }
    Upstream upstream = TRY(job_.dialer.connect(url_, *route, net::never));
    decision_.address = to_string(upstream.address);
    return upstream;
  }

  Result<> ask(net::Stream& server, bool has_credential) {
    net::Fields fields{{"User-Agent", "policyc"},
                       {"Accept", "*/*"},
                       {"Accept-Encoding", "identity"},
                       {"Connection", "close"}};
    if (has_credential) {
      net::set_field(fields, TRY(job_.keyring.header_for(rule_.credential)));
      decision_.credential = rule_.credential;
    }
    number_ = job_.reporter.forwarding(decision_);
    TRY(server.write(request_head("GET", url_, fields)));
    return server.flush();
  }

  Result<> save(net::Stream& server, net::MessageParser& response, int output) {
    const auto fits = [&](Size so_far, Size more) -> Result<> {
      if (more.bytes <= rule_.size.bytes - so_far.bytes) return {};
      return fail("it is larger than `size = {}` ({})", to_string(rule_.size), rule_.rule);
    };
    TRY(fits({}, {response.head().content_length.value_or(0)}));
    const Meter meter = [&](Size so_far, Size more) -> Result<> {
      TRY(fits(so_far, more));
      decision_.received.bytes += more.bytes;
      return {};
    };
    ResponseFilter filter(
        job_.keyring.redactor(), search_mode_of(job_.rules, url_.host),
        {[](const net::Head&) { return Result<>(); },
         [&](std::string_view piece) { return write_all(output, piece); }, meter});
    // The job sees no head, so only the coding matters, and the file keeps that whatever it holds.
    net::Head head{.status = 200};
    for (const std::string_view coding : net::values_of(response.head().fields, "content-encoding"))
      head.fields.push_back({"Content-Encoding", std::string(coding)});
    TRY(filter.start(head, true));
    TRY(filter.release());

    const Result<> received =
        receive_body(server, response, [&](std::string_view piece) { return filter.feed(piece); });
    const bool is_only_in_doubt = response.is_done() && server.was_cut();
    if (!received && !(is_only_in_doubt && rule_.digest)) return received;
    TRY(filter.finish());
    if (filter.has_masked()) decision_.detail = masked_detail;
    return {};
  }

  JobContext& job_;
  const FetchRule& rule_;
  const Url& url_;
  const RequestVerdict verdict_;
  NetworkDecision decision_;
  std::string allowed_by_;
  std::uint64_t number_ = 0;
};

}  // namespace

Result<> fetch(JobContext& job, const FetchRule& rule, int output) {
  const Url first = TRY(parse_url(rule.url));
  Url url = first;
  // Once another host has chosen the URL, not even the first gets the credential again.
  bool has_credential = !rule.credential.empty();
  for (int redirects = 0; redirects <= redirect_limit; ++redirects) {
    has_credential = has_credential && origin_of(url) == origin_of(first);
    auto next = Hop(job, rule, url).run(has_credential, output);
    if (redirects > 0) next = within("after a redirect to " + to_string(url), std::move(next));
    auto place = TRY(std::move(next));
    if (!place) return {};
    url = std::move(*place);
  }
  return fail("it is redirected more than {} times", redirect_limit);
}

}  // namespace policyc::broker
