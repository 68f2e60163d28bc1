#include "runtime/gateway/e2b/calls.h"

#include <algorithm>

#include "runtime/base/random.h"
#include "runtime/base/text.h"
#include "runtime/gateway/core/cluster.h"
#include "runtime/rules/network/url_path.h"

namespace policyc::gateway::e2b {
namespace {

// The SDKs refuse what a later version of E2B's own daemon added, such as a file's metadata.
constexpr std::string_view daemon_version = "0.6.1";
// In place of E2B's domain, so that no URL that an SDK makes leads to E2B's cloud.
constexpr std::string_view no_domain = "no-public-urls.invalid";
// It is the one that `policygate init` offers.
constexpr std::string_view policy_for_default_templates = "python";
constexpr Duration usual_timeout = seconds(300);
// The SDKs give up on a request after 60 seconds.
constexpr Duration opening_patience = seconds(50);
constexpr std::size_t metadata_size_limit = 64UL << 10;

struct Creation {
  std::string template_name;
  Variables metadata;
  Variables variables;
  std::optional<std::uint64_t> timeout;
  std::optional<bool> allows_internet;
  Json network;
  bool is_secure = true;
  bool pauses = false;
  Json resumes;
};

void describe(auto& field, Creation& creation) {
  field("templateID", creation.template_name);
  field.optional("metadata", creation.metadata);
  field.optional("envVars", creation.variables);
  field.optional("timeout", creation.timeout);
  field.optional("allow_internet_access", creation.allows_internet);
  field.optional("network", creation.network);
  field.optional("secure", creation.is_secure);
  field.optional("autoPause", creation.pauses);
  field.optional("autoResume", creation.resumes);
}

struct Extension {
  std::optional<std::uint64_t> timeout;
};

void describe(auto& field, Extension& extension) { field.optional("timeout", extension.timeout); }

std::unexpected<Refusal> no_open_internet() {
  return refuse(
      Cause::forbidden,
      "the policy alone says what a sandbox can reach, and a call can only close its network");
}

// Whether the rules close the network. Any that would open or shape it is refused.
OrRefusal<bool> closes_network(const Json& rules) {
  if (rules.is_null()) return false;
  if (rules.if_object() == nullptr)
    return refuse(Cause::invalid, "the network's rules are no object");
  bool closes = false;
  for (const auto& [name, value] : *rules.if_object()) {
    if ((name == "denyOut" && value == Json(Json::Array{"0.0.0.0/0"})) ||
        (name == "allow_internet_access" && value == Json(false))) {
      closes = true;
    } else if (name != "allowPublicTraffic" || value != Json(false)) {
      return no_open_internet();
    }
  }
  return closes;
}

OrRefusal<> check_offered(const Json& body, const Creation& creation) {
  const Json* resumes = creation.resumes.find("enabled");
  if (creation.pauses || (resumes != nullptr && *resumes != Json(false)))
    return refuse(Cause::unsupported, "this gateway cannot pause a sandbox");
  if (!creation.is_secure)
    return refuse(Cause::unsupported,
                  "`secure` cannot be turned off: every call needs the sandbox's token");
  if (canonical_json(body).size() > metadata_size_limit)
    return refuse(Cause::too_large, "the metadata and variables take more than 64KiB");
  return {};
}

OrRefusal<Timestamp> end_after(const Bundle& bundle, Timestamp started,
                               std::optional<std::uint64_t> timeout) {
  const Timestamp now = current_time();
  // Opening takes a moment of the policy's time, and a time-out of exactly that time must still
  // pass.
  const Duration left = std::chrono::ceil<seconds>(started + bundle.limits.time - now);
  if (!timeout) return now + std::min({usual_timeout, left, bundle.session->idle});
  const Duration wanted =
      seconds(static_cast<std::int64_t>(std::min<std::uint64_t>(*timeout, INT32_MAX)));
  if (wanted > left)
    return refuse(Cause::forbidden,
                  fmt::format("the policy's `time` gives a sandbox {} in all, of which {} are left",
                              to_string(bundle.limits.time), to_string(left)));
  if (wanted > bundle.session->idle)
    return refuse(Cause::forbidden,
                  fmt::format("the policy's `idle` closes a sandbox that has had no call for {}",
                              to_string(bundle.session->idle)));
  return now + wanted;
}

// A session that is not open is given up, or it would start later with nobody to use it.
OrRefusal<std::string> open_for(const Call& call, const std::string& policy) {
  const Json proposal =
      Json::Object{{"policy", policy}, {"correlation_id", "e2b-" + random_hex(16)}};
  const auto traces = values_of(call.head.fields, "traceparent");
  Reply opened = call.gateway.open_session(
      *call.caller, proposal,
      {std::string(traces.size() == 1 ? traces[0] : ""), {}, call.channel.placement}, {}, false);
  if (opened.outcome != Outcome::ok) return std::unexpected(refusal_of(opened));
  std::string id = *opened.body.find("job_id")->if_string();
  const auto is_in = [&](const char* state) {
    return opened.outcome == Outcome::ok && *opened.body.find("state") == state;
  };
  const Instant deadline = monotonic_time() + opening_patience;
  while ((is_in("running") || is_in("waiting")) && monotonic_time() < deadline &&
         !call.channel.has_left()) {
    const Instant asked = monotonic_time();
    opened = call.gateway.sessions().get(*call.caller, id, stream_interval);
    // A gateway that drains does not wait for people.
    if (is_in("waiting") && monotonic_time() - asked < stream_interval / 2) break;
  }
  if (is_in("open")) return id;
  call.gateway.cancel(*call.caller, id);
  if (is_in("queued"))
    return refuse(Cause::rate_limited, "as many sandboxes are open as `sessions` allows; kill one");
  if (is_in("waiting"))
    return refuse(Cause::forbidden,
                  fmt::format("people must approve this policy's sandboxes, and did not within {}",
                              to_string(opening_patience)));
  const Json* detail = opened.body.find("detail");
  return refuse(Cause::failed, "the sandbox did not open" +
                                   (detail != nullptr ? ": " + *detail->if_string() : ""));
}

Json::Object description_of(Sandbox& sandbox) {
  const Limits& limits = sandbox.bundle->limits;
  const std::scoped_lock lock(sandbox.mutex);
  return {{"sandboxID", sandbox.id},
          {"clientID", "policygate"},
          {"templateID", sandbox.policy},
          {"alias", sandbox.template_name},
          {"domain", no_domain},
          {"envdVersion", daemon_version},
          {"state", "running"},
          {"metadata", encode(sandbox.metadata)},
          {"startedAt", to_string(sandbox.started)},
          {"endAt", to_string(sandbox.ends)},
          {"cpuCount", (limits.cpu_millicores + 999) / 1000},
          {"memoryMB", limits.memory.bytes >> 20U},
          {"diskSizeMB", 0}};
}

// Each caller has its own, so that they stop working when that caller's token does.
Answer with_tokens(const Call& call, unsigned status) {
  Sandbox& sandbox = *call.sandbox;
  Json::Object description = description_of(sandbox);
  const std::scoped_lock lock(sandbox.mutex);
  std::erase_if(sandbox.tokens,
                [&](const Sandbox::Tokens& it) { return !call.gateway.as_now(*it.holder); });
  auto own = std::ranges::find_if(sandbox.tokens, [&](const Sandbox::Tokens& it) {
    return it.holder->name == call.caller->name;
  });
  if (own == sandbox.tokens.end())
    own =
        sandbox.tokens.insert(own, {call.caller, make_token(call.gateway, sandbox.id, *call.caller),
                                    make_token(call.gateway, sandbox.id, *call.caller)});
  description.insert({{"envdAccessToken", own->access}, {"trafficAccessToken", own->traffic}});
  return json_answer(description, status);
}

bool may_use(const Call& call, const Sandbox& sandbox) {
  const Reply session = call.gateway.sessions().get(*call.caller, sandbox.id, {});
  return session.outcome == Outcome::ok && *session.body.find("state") == "open";
}

OrRefusal<> find_sandbox(Call& call) {
  call.sandbox = call.sandboxes.find(call.id);
  if (call.sandbox && may_use(call, *call.sandbox)) return {};
  E2B_TRY(call.check_not_elsewhere(call.id));
  return refuse(Cause::not_found, "you have no running sandbox with this id");
}

// These sort as the sandboxes do.
std::string page_token_of(Timestamp started, const std::string& id) {
  return fmt::format("{:016x}{}", started.time_since_epoch().count(), id);
}

std::string page_token_of(const Sandbox& sandbox) {
  return page_token_of(sandbox.started, sandbox.id);
}

// Each member gives a page of its own, so together they hold the cluster's. True if one may have
// more.
OrRefusal<bool> add_pages_of_others(const Call& call, std::map<std::string, Json>& by_token) {
  if (!call.channel.ask_member) return false;
  const auto members = call.gateway.cluster()->members_with_sessions(*call.caller);
  if (!members) return std::unexpected(refusal_of(members.error()));
  bool has_more = false;
  for (const cluster::Member& member : *members) {
    const auto add_page = [&]() -> Result<> {
      const MembersAnswer page = TRY(call.channel.ask_member(member));
      has_more = has_more || !values_of(page.fields, "x-next-token").empty();
      for (auto& it : TRY(decode<std::vector<std::map<std::string, Json>>>(page.body))) {
        const std::string token = page_token_of(TRY(decode<Timestamp>(it["startedAt"])),
                                                TRY(decode<std::string>(it["sandboxID"])));
        by_token.emplace(token, encode(it));
      }
      return {};
    };
    if (!add_page())
      return refuse(Cause::busy, "a gateway that has some of your sandboxes does not answer");
  }
  return has_more;
}

OrRefusal<bool> fits_filter(const Sandbox& sandbox, const std::string& name,
                            const std::string& value, bool is_ascending) {
  if (name == "state") return std::ranges::count(split(value, ','), "running") > 0;
  if (name == "template") return value == sandbox.policy || value == sandbox.template_name;
  if (name == "nextToken")
    return is_ascending ? page_token_of(sandbox) > value : page_token_of(sandbox) < value;
  if (name == "startedAfter") {
    const auto time = parse_timestamp(value);
    if (!time) return refuse(Cause::invalid, "startedAfter: " + time.error().message);
    return sandbox.started >= *time;
  }
  if (name == "metadata") {
    // The SDK encodes each name and value once more.
    return std::ranges::all_of(parse_query(value), [&](const auto& wanted) {
      const auto found = sandbox.metadata.find(percent_decoded(wanted.first));
      return found != sandbox.metadata.end() && found->second == percent_decoded(wanted.second);
    });
  }
  if (name == "limit" || name == "order") return true;
  return refuse(Cause::invalid, fmt::format("a list takes no `{}`", shortened(name, 64)));
}

}  // namespace

OrRefusal<Answer> create_sandbox(Call& call) {
  for (const char* name : {"mcp", "iam", "volumeMounts"}) {
    if (const Json* given = call.body.find(name); given != nullptr)
      return refuse(Cause::unsupported, fmt::format("this gateway has no `{}`", name));
  }
  Creation creation = E2B_TRY(decoded<Creation>(call.body));
  E2B_TRY(check_offered(call.body, creation));
  const bool is_closed =
      E2B_TRY(closes_network(creation.network)) || creation.allows_internet == false;
  // Earlier SDKs, which use the route with no version, send `true` when their user has said
  // nothing.
  if (creation.allows_internet == true && call.head.target.contains("/v2/"))
    return no_open_internet();

  std::string policy = creation.template_name;
  if (!call.gateway.bundle_for(*call.caller, policy) &&
      (policy == "base" || policy == "code-interpreter-v1"))
    policy = policy_for_default_templates;
  const auto bundle = call.gateway.bundle_for(*call.caller, policy);
  if (!bundle || !bundle->session) {
    return refuse(Cause::not_found,
                  fmt::format("a template is a policy with a `session`, and no such `{}` is "
                              "offered to you; you have: {}",
                              shortened(policy, 80), join(call.caller->policies, ", ")));
  }
  for (const auto& [name, value] : creation.variables) {
    if (!bundle->session->sets_any_variable &&
        std::ranges::count(bundle->session->variables, name) == 0)
      return refuse(
          Cause::forbidden,
          fmt::format("the policy's `step_env` does not let a step set {}", shortened(name, 64)));
  }
  const Duration life =
      E2B_TRY(end_after(*bundle, current_time(), creation.timeout)) - current_time();

  call.sandbox = std::make_shared<Sandbox>(
      E2B_TRY(open_for(call, policy)), policy, creation.template_name, bundle, call.caller,
      std::move(creation.metadata), std::move(creation.variables));
  call.sandbox->ends = call.sandbox->started + life;
  call.sandboxes.add(call.sandbox);
  call.sandboxes.set_end(*call.sandbox, call.sandbox->started + life);
  if (is_closed) {
    if (auto closed = call.carry_out({.network = "close"}); !closed) {
      call.sandboxes.close(call.sandbox, {});
      return std::unexpected(std::move(closed.error()));
    }
  }
  return with_tokens(call, 201);
}

OrRefusal<Answer> list_sandboxes(Call& call) {
  const auto given = [&](const char* name, const char* usual) {
    return call.query.contains(name) ? call.query.at(name) : usual;
  };
  const bool is_ascending = given("order", "desc") == "asc";
  const std::uint64_t limit = parse_unsigned(given("limit", "100")).value_or(0);
  if (limit == 0) return refuse(Cause::invalid, "`limit` must be a number from 1");
  std::map<std::string, Json> by_token;
  for (const SandboxPointer& sandbox : call.sandboxes.all()) {
    bool fits = may_use(call, *sandbox);
    for (const auto& [name, value] : call.query)
      fits = fits && E2B_TRY(fits_filter(*sandbox, name, value, is_ascending));
    if (fits) by_token.emplace(page_token_of(*sandbox), description_of(*sandbox));
  }
  const bool has_more = E2B_TRY(add_pages_of_others(call, by_token));
  Json::Array listed;
  std::string last;
  while (!by_token.empty() && listed.size() < limit) {
    auto next = by_token.extract(is_ascending ? by_token.begin() : std::prev(by_token.end()));
    listed.push_back(std::move(next.mapped()));
    last = next.key();
  }
  net::Fields fields;
  if (has_more || !by_token.empty()) fields.push_back({"X-Next-Token", last});
  return Answer{.body = canonical_json(listed), .fields = std::move(fields)};
}

OrRefusal<Answer> get_sandbox(Call& call) {
  E2B_TRY(find_sandbox(call));
  return json_answer(description_of(*call.sandbox));
}

// Connecting may lengthen a sandbox's life, and never shortens it.
OrRefusal<Answer> connect_sandbox(Call& call) {
  E2B_TRY(find_sandbox(call));
  if (call.body.find("memory") != nullptr)
    return refuse(Cause::unsupported, "this gateway cannot pause or reboot a sandbox");
  Sandbox& sandbox = *call.sandbox;
  Timestamp ends = E2B_TRY(
      end_after(*sandbox.bundle, sandbox.started, E2B_TRY(decoded<Extension>(call.body)).timeout));
  {
    const std::scoped_lock lock(sandbox.mutex);
    ends = std::max(ends, sandbox.ends);
  }
  call.sandboxes.set_end(sandbox, ends);
  return with_tokens(call, 200);
}

OrRefusal<Answer> set_timeout(Call& call) {
  E2B_TRY(find_sandbox(call));
  const Extension extension = E2B_TRY(decoded<Extension>(call.body));
  call.sandboxes.set_end(
      *call.sandbox,
      E2B_TRY(end_after(*call.sandbox->bundle, call.sandbox->started, extension.timeout)));
  return empty_answer();
}

OrRefusal<Answer> update_network(Call& call) {
  E2B_TRY(find_sandbox(call));
  // To E2B, no rules at all mean the open internet.
  if (!E2B_TRY(closes_network(call.body))) return no_open_internet();
  E2B_TRY(call.carry_out({.network = "close"}));
  return empty_answer();
}

OrRefusal<Answer> kill_sandbox(Call& call) {
  E2B_TRY(find_sandbox(call));
  if (!call.sandboxes.close(call.sandbox, opening_patience))
    return refuse(Cause::not_found, "the sandbox has ended");
  return empty_answer();
}

}  // namespace policyc::gateway::e2b
