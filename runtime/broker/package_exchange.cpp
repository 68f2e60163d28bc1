#include "runtime/broker/package_exchange.h"

#include <algorithm>

#include "runtime/base/text.h"
#include "runtime/broker/http/decoder.h"
#include "runtime/broker/packages/npm.h"
#include "runtime/broker/packages/pypi.h"
#include "runtime/broker/registry_client.h"
#include "runtime/rules/network/url_path.h"
#include "runtime/rules/packages/requests.h"

namespace policyc::broker {
namespace {

// The request is never sent on. The broker works out what it is for, gets that itself, and answers:
//
//   metadata   download → mark the releases that would be refused → answer
//   a file     advisories → the metadata, unless it is known → age → download → digests
//              → tell the supervisor → answer

constexpr std::string_view brief_npm_metadata = "application/vnd.npm.install-v1+json";
constexpr std::size_t reason_limit = 600;
constexpr std::size_t sent_piece = 1UL << 18;

Result<std::string> decoded_body(const Download& download) {
  const auto decoder = TRY(Decoder::create(download.head.fields));
  std::string text;
  const Sink sink = [&](std::string_view piece) -> Result<> {
    if (text.size() + piece.size() > metadata_size_limit.bytes)
      return fail("it is larger than {}", to_string(metadata_size_limit));
    text += piece;
    return {};
  };
  TRY(decoder ? decoder->feed(download.body, sink) : sink(download.body));
  if (decoder) TRY(decoder->finish());
  return text;
}

class PackageExchange {
 public:
  PackageExchange(JobContext& job, net::Stream& client, const net::MessageParser& request,
                  const Url& url, const NetworkRule& network, KeptUpstream& kept)
      : job_(job),
        client_(client),
        request_(request),
        url_(url),
        network_(network),
        rule_(*job.rules.packages_of(network)),
        state_(job.packages[rule_.name]),
        kept_(kept),
        reply_(client, request) {}

  ConnectionAction run() {
    client_.limit_time(job_.budgets.at(&network_).deadline());
    const Result<> outcome = carry_out();
    if (outcome) return reply_.connection_action();
    if (has_answered_ || !answer_failure(outcome.error())) return reply_.break_off();
    return reply_.connection_action();
  }

 private:
  Result<> carry_out() {
    if (!request_.is_done()) return refuse("a request to a registry has no body");
    const PackageRequest wanted =
        TRY(enforce(judge_package_request(job_.rules, network_, request_.head().method, url_)));
    const ReleaseJudge judge(
        rule_, wanted.package.name,
        TRY(enforce(PackageAdvisories::find(job_.advisories[rule_.ecosystem], rule_.ecosystem,
                                            wanted.package.name))),
        current_time());
    return wanted.package.version.empty() ? serve_metadata(wanted, judge)
                                          : serve_file(wanted, judge);
  }

  Result<> serve_metadata(const PackageRequest& wanted, const ReleaseJudge& judge) {
    std::vector<std::string> reasons;
    const Objection objection = [&](const Release& release) -> std::optional<std::string> {
      const auto judged = judge.judge(release);
      if (judged) return std::nullopt;
      if (!release.is_source || rule_.scripts) reasons.push_back(judged.error().message);
      return "policyc refuses it: " + judged.error().message;
    };
    const std::string page = TRY(load_metadata(wanted, objection));
    // A client that finds no version to its liking asks for none, so the receipt has to say why.
    if (!reasons.empty()) {
      report(true, fmt::format("{} would be refused, such as: {}",
                               count_of(reasons.size(), "release"), reasons.back()));
    }
    return answer({.status = 200, .phrase = "OK"}, is_npm() ? "application/json" : "text/html",
                  job_.keyring.redactor().masked(page));
  }

  Result<> serve_file(const PackageRequest& wanted, const ReleaseJudge& judge) {
    TRY(enforce(judge.judge_version(wanted.package.version)));
    if (find_release(wanted) == nullptr) TRY(load_metadata(wanted, {}));
    if (find_release(wanted) == nullptr)
      return refuse(fmt::format("the registry does not list this file of {}", wanted.package.name));
    // A copy, since another request may load the metadata again while this one waits.
    const Release release = *find_release(wanted);
    std::vector<std::string> tolerated = TRY(enforce(judge.judge(release)));
    const Url place = is_npm() ? url_ : TRY(parse_url(release.url));
    const std::string content =
        TRY(get(place, {{"Accept", "*/*"}, {"Accept-Encoding", "identity"}}, Counted::yes)).body;
    TRY(enforce(judge.judge_content(release, content, state_.locked)));
    const Redactor& redactor = job_.keyring.redactor();
    if (!redactor.is_idle() && redactor.masked(content) != content)
      return refuse(fmt::format("the file of {} holds a secret", wanted.package.name));
    TRY(list(
        {purl_of(wanted.package), digest_of(content), {content.size()}, std::move(tolerated)}));
    return answer({.status = 200, .phrase = "OK"}, "application/octet-stream", content);
  }

  // Gives what the job is to see of it, if there is an `objection`.
  Result<std::string> load_metadata(const PackageRequest& wanted, const Objection& objection) {
    const std::string& name = wanted.package.name;
    Download got = TRY(
        get(metadata_url(job_.rules, rule_, wanted),
            {{"Accept", accepted_types(static_cast<bool>(objection))}, {"Accept-Encoding", "gzip"}},
            objection ? Counted::yes : Counted::no));
    const auto read = [&]() -> Result<Metadata> {
      const Url page = got.url;
      std::string text = TRY(decoded_body(std::exchange(got, {})));
      return is_npm() ? read_npm_metadata(std::move(text), name, objection)
                      : read_python_metadata(text, page, name, objection);
    };
    Metadata metadata = TRY(enforce(within("the registry's metadata of " + name, read())));
    state_.releases[key_of(wanted)] = std::move(metadata.releases);
    return std::move(metadata.for_job);
  }

  // Only npm's full document has the dates, and it is many times as large.
  [[nodiscard]] std::string accepted_types(bool is_for_job) const {
    if (!is_npm()) return "application/vnd.pypi.simple.v1+json, text/html;q=0.1";
    const auto asked = net::values_of(request_.head().fields, "accept");
    const auto is_brief = [](std::string_view types) { return types.contains(brief_npm_metadata); };
    if (rule_.min_age > Duration{} || (is_for_job && std::ranges::none_of(asked, is_brief)))
      return "application/json";
    return std::string(brief_npm_metadata) + ", application/json;q=0.8";
  }

  [[nodiscard]] std::string key_of(const PackageRequest& wanted) const {
    return (is_npm() ? wanted.base + " " : "") + wanted.package.name;
  }

  [[nodiscard]] const Release* find_release(const PackageRequest& wanted) const {
    const std::vector<Release>& releases = state_.releases[key_of(wanted)];
    // pip escapes more of a link than indexes do, such as `+`.
    const auto decoded_url = [](const Release& release) { return percent_decoded(release.url); };
    const auto found =
        is_npm() ? std::ranges::find(releases, wanted.package.version, &Release::version)
                 : std::ranges::find(releases, percent_decoded(to_string(url_)), decoded_url);
    return found == releases.end() ? nullptr : &*found;
  }

  Result<Download> get(const Url& url, const net::Fields& fields, Counted counted) {
    Download got = TRY(download(job_, client_, kept_, url, fields, counted));
    const unsigned status = got.head.status;
    if (status == 200) return got;
    if (status >= 400 && status < 500) failure_status_ = status;
    return fail("the registry answered {}", status);
  }

  Result<> list(PackageRecord package) {
    const std::pair key{package.purl, package.digest};
    if (job_.listed_packages.contains(key)) return {};
    if (job_.listed_packages.size() >= listed_package_limit)
      return refuse(fmt::format("a job may download at most {} packages", listed_package_limit));
    job_.listed_packages.insert(key);
    Reporter::send({.signal = BrokerSignal::package, .package = std::move(package)});
    return {};
  }

  Result<> answer(net::Head head, std::string type, std::string_view body) {
    has_answered_ = true;
    head.fields = {{"Content-Type", std::move(type)}, {"Cache-Control", "no-store"}};
    head.content_length = body.size();
    const bool has_body = request_.head().method != "HEAD";
    TRY(reply_.send_head(head, has_body));
    for (std::size_t sent = 0; has_body && sent < body.size(); sent += sent_piece)
      TRY(reply_.send_piece(body.substr(sent, sent_piece)));
    return reply_.send_end({});
  }

  // pip shows the status line, and npm the `error` of the body.
  Result<> answer_failure(const Error& error) {
    const bool is_refusal = error.kind == ErrorKind::forbidden;
    std::string text =
        fmt::format("policyc {} this request: {}", is_refusal ? "refused" : "could not complete",
                    job_.reporter.safe(error.message, reason_limit));
    std::erase_if(text, [](char byte) { return (byte & 0x80) != 0; });
    client_.limit_time(net::from_now(seconds(30)));
    return answer({.status = is_refusal ? 403 : failure_status_, .phrase = text},
                  "application/json", canonical_json(Json::Object{{"error", text}}) + "\n");
  }

  void report(bool is_allowed, std::string detail) {
    NetworkDecision decision = decision_of(DecisionKind::request, request_.head().method, url_,
                                           {.allowed = is_allowed, .rule = rule_.rule});
    decision.detail = std::move(detail);
    job_.reporter.decided(0, decision);
  }

  Failure refuse(const std::string& why) {
    report(false, why);
    return of_kind(ErrorKind::forbidden, fail("{}", why));
  }

  // Makes a failure a refusal by the block.
  template <typename T>
  Result<T> enforce(Result<T> check) {
    if (check) return check;
    return refuse(check.error().message);
  }

  [[nodiscard]] bool is_npm() const { return rule_.ecosystem == Ecosystem::npm; }

  JobContext& job_;
  net::Stream& client_;
  const net::MessageParser& request_;
  const Url& url_;
  const NetworkRule& network_;
  const PackageRule& rule_;
  PackageState& state_;
  KeptUpstream& kept_;
  Reply reply_;
  unsigned failure_status_ = 502;
  bool has_answered_ = false;
};

}  // namespace

ConnectionAction exchange_package(JobContext& job, net::Stream& client,
                                  const net::MessageParser& request, const Url& url,
                                  const NetworkRule& network, KeptUpstream& kept) {
  return PackageExchange(job, client, request, url, network, kept).run();
}

}  // namespace policyc::broker
