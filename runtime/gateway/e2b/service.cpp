#include "runtime/gateway/e2b/service.h"

#include <algorithm>

#include "runtime/base/base64.h"
#include "runtime/base/text.h"
#include "runtime/gateway/core/proposed_job.h"
#include "runtime/gateway/e2b/calls.h"

namespace policyc::gateway::e2b {

// A caller's own token, or one of the two that a sandbox has for it.
enum class Key : std::uint8_t { caller, access, traffic };

struct Route {
  std::string_view method;
  std::string_view path;  // "*" stands for an id
  std::string_view name;
  OrRefusal<Answer> (*answer)(Call&);
  Key key;
  Dialect dialect;
  bool may_wait = false;
};

namespace {

// A call holds its body for as long as it streams. Files do not come as JSON.
constexpr Size largest_json_body = mebibytes(1);

OrRefusal<Answer> report_health(Call& /*call*/) { return empty_answer(); }

OrRefusal<Answer> refuse_missing_feature(Call& call) {
  const std::string_view target = call.head.target;
  for (const auto& [word, message] : {
           std::pair{"/pause", "this gateway cannot pause a sandbox"},
           {"/resume", "this gateway cannot pause a sandbox"},
           {"/fork", "this gateway cannot fork a sandbox"},
           {"/snapshots", "this gateway has no snapshots"},
           {"/metrics", "this gateway has no metrics for one sandbox; its receipt has its usage"},
           {"/templates",
            "a template is a policy here, which the operator builds with `policyc build`"},
           {"/volumes", "this gateway has no volumes"},
           {"/secrets", "a sandbox's secrets are in its policy"},
       }) {
    if (target.contains(word)) return refuse(Cause::unsupported, message);
  }
  return refuse(Cause::unsupported, "this gateway does not have this call of E2B's");
}

constexpr Route e2b_routes[] = {
    {"POST", "/v2/sandboxes", "e2b_create_sandbox", create_sandbox, Key::caller, Dialect::rest,
     true},
    {"POST", "/sandboxes", "e2b_create_sandbox", create_sandbox, Key::caller, Dialect::rest, true},
    {"GET", "/v2/sandboxes", "e2b_list_sandboxes", list_sandboxes, Key::caller, Dialect::rest},
    {"GET", "/sandboxes", "e2b_list_sandboxes", list_sandboxes, Key::caller, Dialect::rest},
    {"GET", "/sandboxes/*", "e2b_get_sandbox", get_sandbox, Key::caller, Dialect::rest},
    {"DELETE", "/sandboxes/*", "e2b_kill_sandbox", kill_sandbox, Key::caller, Dialect::rest},
    {"POST", "/sandboxes/*/timeout", "e2b_set_timeout", set_timeout, Key::caller, Dialect::rest},
    {"POST", "/v2/sandboxes/*/connect", "e2b_connect_sandbox", connect_sandbox, Key::caller,
     Dialect::rest},
    {"POST", "/sandboxes/*/connect", "e2b_connect_sandbox", connect_sandbox, Key::caller,
     Dialect::rest},
    {"PUT", "/sandboxes/*/network", "e2b_update_network", update_network, Key::caller,
     Dialect::rest},
    {"GET", "/health", "e2b_report_health", report_health, Key::access, Dialect::rest},
    {"GET", "/files", "e2b_read_file", read_file, Key::access, Dialect::rest},
    {"POST", "/files", "e2b_write_files", write_files, Key::access, Dialect::rest},
    {"POST", "/process.Process/Start", "e2b_start_process", start_process, Key::access,
     Dialect::rpc_stream, true},
    {"POST", "/process.Process/Connect", "e2b_connect_process", connect_process, Key::access,
     Dialect::rpc_stream, true},
    {"POST", "/process.Process/List", "e2b_list_processes", list_processes, Key::access,
     Dialect::rpc},
    {"POST", "/process.Process/SendInput", "e2b_send_input", send_input, Key::access, Dialect::rpc},
    {"POST", "/process.Process/CloseStdin", "e2b_close_input", close_input, Key::access,
     Dialect::rpc},
    {"POST", "/process.Process/SendSignal", "e2b_send_signal", send_signal, Key::access,
     Dialect::rpc},
    {"POST", "/process.Process/Update", "e2b_resize_terminal", resize_terminal, Key::access,
     Dialect::rpc},
    {"POST", "/filesystem.Filesystem/Stat", "e2b_stat_path", stat_path, Key::access, Dialect::rpc},
    {"POST", "/filesystem.Filesystem/ListDir", "e2b_list_folder", list_folder, Key::access,
     Dialect::rpc},
    {"POST", "/filesystem.Filesystem/MakeDir", "e2b_make_folder", make_folder, Key::access,
     Dialect::rpc},
    {"POST", "/filesystem.Filesystem/Move", "e2b_move_path", move_path, Key::access, Dialect::rpc},
    {"POST", "/filesystem.Filesystem/Remove", "e2b_remove_path", remove_path, Key::access,
     Dialect::rpc},
    {"POST", "/filesystem.Filesystem/WatchDir", "e2b_watch_folder", watch_folder, Key::access,
     Dialect::rpc_stream, true},
    {"POST", "/execute", "e2b_execute", execute, Key::access, Dialect::cells, true},
    {"POST", "/contexts", "e2b_create_context", create_context, Key::traffic, Dialect::cells},
    {"GET", "/contexts", "e2b_list_contexts", list_contexts, Key::traffic, Dialect::cells},
    {"POST", "/contexts/*/restart", "e2b_restart_context", restart_context, Key::traffic,
     Dialect::cells},
    {"DELETE", "/contexts/*", "e2b_remove_context", remove_context, Key::traffic, Dialect::cells},
};
constexpr Route missing_rest{"",          "",           "e2b_unsupported", refuse_missing_feature,
                             Key::caller, Dialect::rest};
constexpr Route missing_rpc{"",          "",          "e2b_unsupported", refuse_missing_feature,
                            Key::access, Dialect::rpc};

constexpr std::string_view first_segments[] = {"sandboxes",
                                               "v2",
                                               "v3",
                                               "templates",
                                               "snapshots",
                                               "volumes",
                                               "secrets",
                                               "health",
                                               "files",
                                               "process.Process",
                                               "filesystem.Filesystem",
                                               "execute",
                                               "contexts"};

std::string_view path_in(std::string_view target) { return target.substr(0, target.find('?')); }

Admitted route_for(std::string_view method, std::string_view path) {
  const auto given = split(path, '/');
  for (const Route& route : e2b_routes) {
    const auto expected = split(route.path, '/');
    const auto fits = [](std::string_view wanted, std::string_view part) {
      return wanted == "*" || wanted == part;
    };
    if (route.method != method || !std::ranges::equal(expected, given, fits)) continue;
    const auto id = static_cast<std::size_t>(std::ranges::find(expected, "*") - expected.begin());
    return {.route = &route,
            .name = route.name,
            .may_wait = route.may_wait,
            .id = std::string(id < given.size() ? given[id] : "")};
  }
  return {.route = given.at(1).contains('.') ? &missing_rpc : &missing_rest,
          .name = missing_rest.name};
}

std::string_view only_value(const net::Head& head, std::string_view name) {
  const auto values = values_of(head.fields, name);
  return values.size() == 1 ? values[0] : "";
}

std::unexpected<Refusal> wrong_token(std::string message) {
  return std::unexpected(Refusal{Cause::unauthenticated, std::move(message), true});
}

// The SDKs name a user in the query, or as Basic authentication with no password.
OrRefusal<> check_user(const Call& call) {
  constexpr std::string_view scheme = "Basic ";
  std::string user = call.query.contains("username") ? call.query.at("username") + ":" : "user:";
  if (const std::string_view field = only_value(call.head, "authorization");
      user == "user:" && field.starts_with(scheme))
    user = decode_base64(field.substr(scheme.size())).value_or("");
  if (user == "user:") return {};
  return refuse(Cause::forbidden, "a sandbox has one user, `user`, and no policy grants root");
}

OrRefusal<Json> read_json_body(const Route& route, const Channel& channel, Size limit) {
  std::string text;
  for (auto piece = channel.body(); !piece || !piece->empty(); piece = channel.body()) {
    if (!piece) return refuse(Cause::invalid, piece.error().message);
    text += *piece;
    if (text.size() > limit.bytes)
      return refuse(Cause::too_large, fmt::format("the body is larger than {}", to_string(limit)));
  }
  const Result<std::string_view> message =
      route.dialect == Dialect::rpc_stream ? unframed(text) : text;
  if (!message) return refuse(Cause::invalid, message.error().message);
  if (has_too_many_values(*message))
    return refuse(Cause::too_large,
                  fmt::format("the body has more than {} JSON values", json_value_limit));
  auto body = parse_json(message->empty() ? "{}" : *message);
  if (!body) return refuse(Cause::invalid, "the body is not JSON: " + body.error().message);
  return std::move(*body);
}

std::unexpected<Refusal> no_such_sandbox() {
  return refuse(Cause::ended, "the sandbox has ended, or never was");
}

OrRefusal<Answer> carry_out(const Route& route, Call& call) {
  if (route.key != Key::caller && !call.sandbox) {
    E2B_TRY(call.check_not_elsewhere(std::string(only_value(call.head, "e2b-sandbox-id"))));
    return no_such_sandbox();
  }
  if (route.answer != write_files)
    call.body = E2B_TRY(read_json_body(
        route, call.channel, std::min(call.gateway.config()->largest_proposal, largest_json_body)));
  // Its body may have taken long to arrive.
  call.caller = call.gateway.as_now(*call.caller);
  if (!call.caller) return std::unexpected(refusal_of(caller_has_changed()));
  if (route.key != Key::caller) E2B_TRY(check_user(call));
  return route.answer(call);
}

}  // namespace

bool Service::owns(std::string_view path_and_query) {
  const auto segments = split(path_in(path_and_query), '/');
  return segments.size() > 1 && std::ranges::count(first_segments, segments[1]) > 0;
}

// Digests are compared, so the time taken says nothing of a token.
OrRefusal<> Service::identify(const net::Head& head, Admitted& admitted) {
  const Key key = admitted.route->key;
  if (key == Key::caller) {
    const std::string_view token = only_value(head, "x-api-key");
    if (token.empty()) return refuse(Cause::unauthenticated, "send a caller's token as X-API-Key");
    admitted.caller = gateway_.caller_with_token(token);
    if (!admitted.caller) return wrong_token("no caller has this token");
    return admitted.caller->is_reviewer ? refuse(Cause::forbidden, "this token is a reviewer's")
                                        : OrRefusal<>();
  }
  if (admitted.query.contains("signature"))
    return refuse(Cause::unauthenticated,
                  "this gateway has no public URLs; use files.read and files.write");
  const std::string_view token =
      only_value(head, key == Key::access ? "x-access-token" : "e2b-traffic-access-token");
  if (token.empty())
    return refuse(Cause::unauthenticated, "send the token that creating the sandbox gave");
  const std::string id(only_value(head, "e2b-sandbox-id"));
  admitted.sandbox = sandboxes_.find(id);
  if (admitted.sandbox) {
    const std::scoped_lock lock(admitted.sandbox->mutex);
    for (const Sandbox::Tokens& it : admitted.sandbox->tokens) {
      if (digest_of(key == Key::access ? it.access : it.traffic) == digest_of(token))
        admitted.caller = gateway_.as_now(*it.holder);
    }
  } else if (gateway_.cluster() != nullptr) {
    admitted.caller = holder_of_token(gateway_, id, token);
  } else {
    return no_such_sandbox();
  }
  return admitted.caller ? OrRefusal<>() : wrong_token("this token does not open this sandbox");
}

std::expected<Admitted, Answer> Service::admit(const net::Head& head,
                                               std::string_view path_and_query) {
  const std::string_view path = path_in(path_and_query);
  Admitted admitted = route_for(head.method, path);
  admitted.query =
      parse_query(path_and_query.substr(std::min(path.size() + 1, path_and_query.size())));
  const OrRefusal<> known = identify(head, admitted);
  if (known) return admitted;
  const Dialect dialect = admitted.route->dialect;
  return std::unexpected(
      answer_of(known.error(), dialect == Dialect::rpc_stream ? Dialect::rpc : dialect));
}

Answer Service::answer(const net::Head& head, Admitted admitted, const Channel& channel) {
  Call call{gateway_,
            sandboxes_,
            head,
            channel,
            std::move(admitted.caller),
            std::move(admitted.sandbox),
            std::move(admitted.id),
            std::move(admitted.query),
            {}};
  OrRefusal<Answer> answered = carry_out(*admitted.route, call);
  if (answered) return std::move(*answered);
  Answer refused = answer_of(answered.error(), admitted.route->dialect);
  refused.detour = std::move(answered.error().detour);
  return refused;
}

}  // namespace policyc::gateway::e2b
