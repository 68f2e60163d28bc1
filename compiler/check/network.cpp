#include "compiler/check/network.h"

#include <algorithm>
#include <climits>

#include "compiler/check/blocks.h"
#include "compiler/check/evaluate.h"
#include "compiler/check/merge.h"
#include "compiler/check/network_types.h"
#include "compiler/check/packages.h"
#include "compiler/check/path_rules.h"
#include "compiler/diagnostics/suggest.h"
#include "runtime/base/text.h"
#include "runtime/rules/network/streams.h"
#include "runtime/rules/network/url.h"

namespace policyc::compiler {
namespace {

// Sorted, and each once.
std::vector<std::string> words_in(const Site& site, const Value& listed, const Expression& list,
                                  TextCheck* as_type) {
  std::set<std::string> words;
  for (const Value& item : listed.items()) {
    if (!site.checker.spend(4, list.span)) break;
    if (auto word = as_type(site.checker, site.scope(), item)) words.insert(std::move(*word));
  }
  return {words.begin(), words.end()};
}

std::vector<std::string> words_of(const Site& site, const Expression& list, TextCheck* as_type) {
  return words_in(site, evaluate(site.checker, site.scope(), list), list, as_type);
}

void check_not_empty(const Site& site, const Value& listed, const Expression& list,
                     std::string_view what) {
  if (listed.kind != Value::Kind::list || !listed.items().empty()) return;
  site.checker.report({Code::empty_assertion, list.span,
                       fmt::format("this assertion names no {}, so it proves nothing", what),
                       fmt::format("name a {}, or remove the assertion", what)});
}

// A secret is issued before the fetches, and `limits.time` starts after them.
constexpr Duration time_for_fetches = std::chrono::minutes(5);
constexpr std::size_t block_limit = 100;  // of each kind
constexpr std::size_t request_path_limit = 1000;

// The analysis compares blocks and rules in pairs.
void check_path_count(Checker& checker, const Draft& draft) {
  std::size_t count = 0;
  for (const auto& [network, rules] : draft.requests) {
    for (const RequestDraft& rule : rules) {
      count += rule.line.paths.size();
      if (count <= request_path_limit) continue;
      checker.report(
          {Code::compiler_limit, rule.line.origin.span,
           fmt::format("a policy's request rules name at most {} paths", request_path_limit),
           "join them with wildcards"});
      return;
    }
  }
}

class NetworkAssembler {
 public:
  NetworkAssembler(Checker& checker, Draft& draft, const Policy& policy)
      : checker_(&checker), draft_(&draft), policy_(&policy) {}

  [[nodiscard]] std::vector<std::string> names_of(Block kind) const {
    std::vector<std::string> names;
    for (auto entry = draft_->blocks.lower_bound({kind, ""});
         entry != draft_->blocks.end() && entry->first.first == kind; ++entry) {
      if (names.size() == block_limit) {
        checker_->report(
            {Code::compiler_limit, entry->second.origin.span,
             fmt::format("a policy has at most {} `{}` blocks", block_limit, to_string(kind)),
             "split the work into several jobs"});
        break;
      }
      names.push_back(entry->first.second);
    }
    return names;
  }

  SecretBlock read_secret(const std::string& name) {
    BlockReader block = reader(Block::secret, name);
    Duration lifetime = policy_->limits.values.time;
    if (!policy_->fetches.empty()) lifetime += time_for_fetches;
    SecretBlock secret{.name = name,
                       .purpose = block.text("purpose"),
                       .header = block.text("header"),
                       .basic_user = block.optional_text("basic"),
                       .lifetime = block.number_or("lifetime", lifetime),
                       .origin = block.origin()};
    block.report_missing(block.origin().span);
    if (!secret.header.value.empty() && secret.basic_user.value) {
      checker_->report({Code::bad_secret,
                        secret.basic_user.origin.span,
                        fmt::format("the secret `{}` has both `header` and `basic`", name),
                        "keep one; to send it in two ways, declare two secrets",
                        {{secret.header.origin.span, "`header` is set here"}}});
    } else if (!block.is_written("header") && !block.is_written("basic") && block.is_whole()) {
      checker_->report({Code::bad_secret, secret.origin.span,
                        fmt::format("the secret `{}` does not say how it is sent", name),
                        R"(add `header = "Authorization: Bearer {}"`, or `basic = "user name"`)"});
    }
    return secret;
  }

  NetworkBlock read_network(const std::string& name, std::optional<PackagesBlock> packages) {
    BlockReader block = reader(Block::network, name);
    const auto protocol = block.number<Protocol>("protocol");
    auto [query, query_origin] = block.get("query");
    NetworkBlock network{
        .name = name,
        .purpose = block.text("purpose"),
        .host = block.text("host"),
        .protocol = protocol,
        .port = block.number_or("port", default_port(protocol.value)),
        .addresses = block.words("addresses"),
        .query = {{query.number != 0, std::move(query.words)}, std::move(query_origin)},
        .redirects = block.number<Redirects>("redirects"),
        .credential = read_credential(block),
        .requests = block.number<std::uint64_t>("requests"),
        .upload = block.number<Size>("upload"),
        .download = block.number<Size>("download"),
        .response = block.number<Size>("response"),
        .expires = block.number_or("expires", policy_->limits.values.time),
        .origin = block.origin()};
    if (packages) fit_to_packages(network, block, std::move(*packages));
    block.report_missing(block.origin().span);
    for (auto& [line, allow_block] : draft_->requests[name]) {
      if (allow_block) line.schema = reader(Block::allow, *allow_block).optional_text("schema");
      (allow_block ? network.allow : network.deny).push_back(std::move(line));
    }
    if (protocol.value == Protocol::tcp) {
      check_stream(network, block);
      network.response = {};
      for (const char* unread : {"query", "redirects", "response"}) block.forget(unread);
    } else {
      for (const RequestLine& allow : network.allow) check_has_body(allow);
    }
    return network;
  }

  FetchBlock read_fetch(const std::string& name) {
    BlockReader block = reader(Block::fetch, name);
    FetchBlock fetch{.name = name,
                     .url = block.text("url"),
                     .size = block.number<Size>("size"),
                     .protocol = block.number<Protocol>("protocol"),
                     .addresses = block.words("addresses"),
                     .redirects = block.number<Redirects>("redirects"),
                     .credential = read_credential(block),
                     .origin = block.origin()};
    const auto [digest_text, digest_origin] = block.text("digest");
    if (const auto digest = parse_digest(digest_text)) fetch.digest = {*digest, digest_origin};
    block.report_missing(block.origin().span);
    check_name_is_free(fetch);
    // A URL or a protocol that is wrong has been reported.
    if (const auto url = parse_url(fetch.url.value)) {
      fetch.file = url->path.substr(url->path.rfind('/') + 1);
      check_file_name(fetch);
      if (block.is_written("protocol") ? fetch.protocol.origin.is_written() : block.is_whole())
        check_protocol(fetch, url->protocol);
    }
    return fetch;
  }

 private:
  BlockReader reader(Block kind, const std::string& name) {
    return {*checker_, *draft_, kind, name};
  }

  // An install makes far more requests than the usual quotas allow, and sends no body.
  void fit_to_packages(NetworkBlock& network, BlockReader& block, PackagesBlock packages) {
    network.requests = block.number_or<std::uint64_t>("requests", 10'000);
    network.upload = block.number_or("upload", Size{});
    network.download = block.number_or("download", mebibytes(1024));
    network.response = block.number_or("response", network.download.value);
    if (network.protocol.value == Protocol::tcp) {
      checker_->report({Code::bad_packages, network.protocol.origin.span,
                        "the broker cannot judge packages in a TCP stream", "use https"});
    }
    network.packages = std::move(packages);
  }

  Setting<std::string> read_credential(BlockReader& block) {
    Setting<std::string> credential = block.text("credential");
    const std::string& name = credential.value;
    if (name.empty() || draft_->blocks.contains({Block::secret, name}) || draft_->has_lost_blocks ||
        checker_->has_stopped()) {
      return credential;
    }
    const std::string shown = shortened(name, 60);
    checker_->report({Code::undeclared_secret, credential.origin.span,
                      fmt::format("there is no secret `{}`", shown),
                      did_you_mean(name, names_of(Block::secret),
                                   fmt::format("declare it with `secret {} {{ … }}`, or remove "
                                               "`credential` to send none",
                                               shown))});
    return credential;
  }

  void check_stream(const NetworkBlock& network, BlockReader& block) {
    const auto refuse = [&](const Origin& origin, std::string_view what, std::string hint) {
      if (!origin.is_written()) return;  // its value is wrong, and that has been reported
      checker_->report({Code::bad_stream,
                        origin.span,
                        fmt::format("`{}` cannot be enforced on a TCP stream", what),
                        std::move(hint),
                        {{network.protocol.origin.span, "the block is a stream"}}});
    };
    const std::string unread = "remove it; the broker does not read a stream";
    for (const RequestLine& line : network.allow) refuse(line.origin, "allow", unread);
    for (const RequestLine& line : network.deny) refuse(line.origin, "deny", unread);
    refuse(network.query.origin, "query", unread);
    refuse(network.redirects.origin, "redirects", unread);
    refuse(network.response.origin, "response", "remove it; `download` bounds what the job gets");
    refuse(network.credential.origin, "credential",
           "remove it; the broker adds a secret only to an HTTP header");
    if (!block.is_written("port") && block.is_whole()) {
      checker_->report({Code::missing_setting, network.origin.span,
                        "this `tcp` block has no `port`", "add the server's, as in `port = 5432`"});
    }
    if (const auto usable = check_stream_host(network.host.value); !usable) {
      checker_->report({Code::bad_stream, network.host.origin.span,
                        "a stream cannot have this host: " + usable.error().message,
                        "name the server in another way"});
    }
  }

  void check_has_body(const RequestLine& allow) {
    if (!allow.schema.value || std::ranges::count(allow.methods, websocket_method) == 0) return;
    checker_->report({Code::bad_stream, allow.schema.origin.span,
                      "a `schema` cannot be enforced on a WebSocket's messages",
                      "give WEBSOCKET an `allow` of its own, without a `schema`"});
  }

  void check_name_is_free(const FetchBlock& fetch) {
    const auto input = draft_->blocks.find({Block::input, fetch.name});
    if (input == draft_->blocks.end()) return;
    checker_->report({Code::duplicate_name,
                      fetch.origin.span,
                      fmt::format("this fetch and an input would both be /in/{}", fetch.name),
                      "rename one of them",
                      {{input->second.origin.span, "the input is here"}}});
  }

  void check_file_name(const FetchBlock& fetch) {
    if (!fetch.file.empty() && fetch.file.size() <= NAME_MAX) return;
    checker_->report({Code::bad_fetch, fetch.url.origin.span,
                      fetch.file.empty()
                          ? "this URL names no file"
                          : fmt::format("this URL's file name is longer than {} bytes", NAME_MAX),
                      fmt::format("end its path in the name that the job will find in /in/{}/, or "
                                  "let the job ask for it through a `network` block",
                                  fetch.name)});
  }

  void check_protocol(const FetchBlock& fetch, Protocol of_url) {
    if (fetch.protocol.value == of_url) return;
    Diagnostic error{Code::bad_fetch, fetch.url.origin.span,
                     fmt::format("this URL is {}, and the fetch's `protocol` is {}",
                                 to_string(of_url), to_string(fetch.protocol.value)),
                     of_url == Protocol::https
                         ? "remove `protocol`"
                         : "use an https URL, or set `protocol = http because \"…\"`"};
    if (fetch.protocol.origin.is_written())
      error.notes.push_back({fetch.protocol.origin.span, "it is set here"});
    checker_->report(std::move(error));
  }

  Checker* checker_;
  Draft* draft_;
  const Policy* policy_;
};

}  // namespace

void add_request_rule(const Site& site, const Statement& statement, Effect effect) {
  const std::string example = fmt::format("{} [GET, POST] \"/path/**\"", statement.keyword.text);
  const Form form{.example = example, .least_arguments = 2, .allows_body = effect == Effect::allow};
  if (!site.checker.has_form(statement, form) || !pay_for_rule(site, statement)) return;
  auto& rules = site.draft.requests[std::string(site.block_name)];
  RequestDraft rule{{.methods = words_of(site, statement.arguments[0], as_method),
                     .paths = words_of(site, statement.arguments[1], as_request_path),
                     .origin = site.checker.origin_of(statement)}};
  if (effect == Effect::allow) {
    // Rules never merge, so each body has a name of its own.
    rule.allow_block = std::to_string(site.draft.blocks.size());
    add_block(site, statement, Block::allow, *rule.allow_block);
  }
  // An empty list, such as a parameter's default, makes a rule about nothing.
  if (!rule.line.methods.empty() && !rule.line.paths.empty()) rules.push_back(std::move(rule));
}

void assert_request(const Site& site, const Statement& statement) {
  const Form form{.example = "assert never request POST \"https://*.example.com/**\"",
                  .least_arguments = 4};
  if (!site.checker.has_form(statement, form)) return;
  const Value methods = evaluate(site.checker, site.scope(), statement.arguments[2]);
  RequestAssertion assertion{.methods = words_in(site, methods, statement.arguments[2], as_method),
                             .origin = site.checker.origin_of(statement)};
  const Value urls = evaluate(site.checker, site.scope(), statement.arguments[3]);
  check_not_empty(site, methods, statement.arguments[2], "method");
  check_not_empty(site, urls, statement.arguments[3], "URL");
  for (const Value& item : urls.items()) {
    if (auto url = as_url_pattern(site.checker, site.scope(), item))
      assertion.urls.push_back(std::move(*url));
  }
  site.draft.policy.assertions.requests.push_back(std::move(assertion));
}

void assert_stream(const Site& site, const Statement& statement) {
  const bool names_hosts = statement.arguments.size() > 2;
  const Form form{.example = "assert never tcp` or `assert never tcp \"*.example.com:5432\"",
                  .least_arguments = names_hosts ? 3U : 2U};
  if (!site.checker.has_form(statement, form)) return;
  RequestAssertion assertion{.methods = {std::string(stream_method)},
                             .origin = site.checker.origin_of(statement)};
  if (names_hosts) {
    const Value hosts = evaluate(site.checker, site.scope(), statement.arguments[2]);
    check_not_empty(site, hosts, statement.arguments[2], "host");
    for (const Value& item : hosts.items()) {
      if (auto pattern = as_stream_pattern(site.checker, site.scope(), item))
        assertion.urls.push_back(std::move(*pattern));
    }
  } else {
    assertion.urls.push_back({.protocol = Protocol::tcp, .host = "*", .path = "/**"});
  }
  site.draft.policy.assertions.requests.push_back(std::move(assertion));
}

void assemble_network(Checker& checker, Draft& draft, Policy& policy) {
  const auto packages = add_registry_blocks(checker, draft, policy);
  check_path_count(checker, draft);
  NetworkAssembler assembler(checker, draft, policy);
  for (const std::string& name : assembler.names_of(Block::fetch))
    policy.fetches.push_back(assembler.read_fetch(name));
  for (const std::string& name : assembler.names_of(Block::network)) {
    const auto terms = packages.find(name);
    policy.networks.push_back(assembler.read_network(
        name, terms == packages.end() ? std::nullopt : std::optional(terms->second)));
  }
  // Last, because their lifetime depends on whether there is a fetch.
  for (const std::string& name : assembler.names_of(Block::secret))
    policy.secrets.push_back(assembler.read_secret(name));
}

}  // namespace policyc::compiler
