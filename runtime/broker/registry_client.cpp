#include "runtime/broker/registry_client.h"

#include <utility>

#include "runtime/broker/http/destination.h"
#include "runtime/broker/http/wire.h"
#include "runtime/broker/masking/response_filter.h"
#include "runtime/rules/network/suggestion.h"

namespace policyc::broker {
namespace {

class RegistryRequest {
 public:
  RegistryRequest(JobContext& job, const net::Stream& client, KeptUpstream& kept, const Url& url,
                  RequestVerdict verdict)
      : job_(job),
        client_(client),
        kept_(kept),
        verdict_(std::move(verdict)),
        decision_(decision_of(DecisionKind::request, "GET", url, verdict_)),
        allowed_by_(verdict_.allowed_by),
        download_{url} {}

  Result<Download> run(const net::Fields& fields, Counted counted) && {
    const Result<> outcome = carry_out(fields, counted);
    if (!outcome) decision_.detail = outcome.error().message;
    job_.reporter.decided(number_, decision_, allowed_by_);
    TRY(outcome);
    return std::move(download_);
  }

 private:
  Result<> carry_out(net::Fields fields, Counted counted) {
    if (!verdict_.allowed) return refuse(verdict_.explanation);
    const NetworkRule& network = *verdict_.network;
    Budget& budget = job_.budgets.at(&network);
    TRY(enforce(counted == Counted::yes ? budget.take_request({}) : budget.check_time()));
    job_.reporter.connecting(decision_);
    fields.push_back({"User-Agent", "policyc"});

    KeptUpstream kept = std::exchange(kept_, {});
    std::optional<net::MessageParser> response;
    // The metadata and the files may have a block each on one host, and pip asks them in turn.
    if (kept.network != nullptr && kept.network->addresses == network.addresses &&
        kept.origin == origin_of(download_.url) && kept.upstream.stream->is_quiet()) {
      kept.network = &network;
      kept.upstream.stream->limit_time(budget.deadline());
      response = TRY(ask(kept.upstream, fields));
    }
    if (!response) {
      kept = {TRY(dial(budget)), origin_of(download_.url), &network};
      response = TRY(ask(kept.upstream, fields));
    }
    if (!response) return fail("{} closed the connection without an answer", download_.url.host);
    TRY(receive(*kept.upstream.stream, *response, budget));
    if (download_.head.keeps_alive) kept_ = std::move(kept);
    return {};
  }

  Result<Upstream> dial(const Budget& budget) {
    const std::string& host = download_.url.host;
    const auto route =
        Route::judge(host, TRY(job_.dialer.resolve(host)), verdict_.network->addresses);
    if (!route) {
      decision_.address = to_string(route.error().address);
      allowed_by_ = suggest_address(route.error().address);
      return refuse(route.error().explanation);
    }
    Upstream upstream = TRY(job_.dialer.connect(download_.url, *route, budget.deadline()));
    upstream.stream->serve_only(&client_);
    return upstream;
  }

  Result<std::optional<net::MessageParser>> ask(const Upstream& upstream, net::Fields fields) {
    decision_.address = to_string(upstream.address);
    decision_.credential = verdict_.network->credential;
    if (!decision_.credential.empty()) {
      auto header = job_.keyring.header_for(decision_.credential);
      if (!header) return refuse(header.error().message);
      net::set_field(fields, std::move(*header));
    }
    if (number_ == 0) number_ = job_.reporter.forwarding(decision_);
    std::ignore = upstream.stream->write(request_head("GET", download_.url, fields));
    std::ignore = upstream.stream->flush();
    return receive_response(*upstream.stream, "GET");
  }

  Result<> receive(net::Stream& server, net::MessageParser& response, Budget& budget) {
    download_.head = head_to_forward(response.head(), job_.keyring.redactor());
    download_.head.keeps_alive = response.head().keeps_alive;
    decision_.status = response.head().status;
    const Size declared{response.head().content_length.value_or(0)};
    TRY(enforce(budget.check_download({}, declared)));
    download_.body.reserve(declared.bytes);
    return receive_body(server, response, [&](std::string_view piece) -> Result<> {
      TRY(enforce(budget.take_download(decision_.received, {piece.size()})));
      decision_.received.bytes += piece.size();
      if (decision_.status == 200) download_.body += piece;
      return {};
    });
  }

  Failure refuse(const std::string& why) {
    if (number_ == 0 && std::exchange(decision_.allowed, false))
      decision_.rule = verdict_.network->rule;
    return of_kind(ErrorKind::forbidden,
                   fail("{}{}{}", why, allowed_by_.empty() ? "" : "; it needs ", allowed_by_));
  }

  Result<> enforce(const Result<>& check) { return check ? check : refuse(check.error().message); }

  JobContext& job_;
  const net::Stream& client_;
  KeptUpstream& kept_;
  const RequestVerdict verdict_;
  NetworkDecision decision_;
  std::string allowed_by_;
  Download download_;
  std::uint64_t number_ = 0;
};

}  // namespace

Result<Download> download(JobContext& job, const net::Stream& client, KeptUpstream& kept,
                          const Url& url, const net::Fields& fields, Counted counted) {
  Url next = url;
  RequestVerdict verdict = judge_request(job.rules, "GET", next);
  for (int redirects = 0; redirects <= redirect_limit; ++redirects) {
    Download got = TRY(RegistryRequest(job, client, kept, next, verdict).run(fields, counted));
    const auto location = TRY(location_of(got.head));
    if (!location) return got;
    next = TRY(within("its redirect", resolve_location(got.url, *location)));
    verdict = judge_redirect(job.rules, *verdict.network, got.url, "GET", next);
    counted = Counted::yes;
  }
  return fail("it is redirected more than {} times", redirect_limit);
}

}  // namespace policyc::broker
