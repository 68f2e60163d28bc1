#include "compiler/analysis/analyse.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "compiler/analysis/assertions.h"
#include "compiler/analysis/dangerous_mounts.h"
#include "compiler/analysis/guards.h"
#include "compiler/analysis/network_lints.h"
#include "compiler/analysis/request_checks.h"
#include "compiler/analysis/session_needs.h"
#include "compiler/analysis/startable.h"
#include "compiler/analysis/syscalls/syscall_analysis.h"
#include "compiler/analysis/syscalls/syscall_lints.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

// Each question may look at every rule, so bounding them keeps the time linear in the rules.
constexpr std::size_t question_limit = 1000;

std::size_t count_questions(const Assertions& assertions) {
  std::size_t count = assertions.syscalls.size();
  for (const auto* paths : {&assertions.paths, &assertions.always_paths}) {
    for (const PathAssertion& assertion : *paths) count += assertion.patterns.size();
  }
  for (const GuardedAssertion& guarded : assertions.guarded)
    count += count_questions(guarded.claim) + count_questions(guarded.unless);
  return count;
}

Diagnostics check_writable_and_executable(const Policy& policy) {
  Diagnostics found;
  const auto check = [&](const std::string& path, const Setting<bool>& executable,
                         const Origin& block) {
    if (!executable.value || !executable.origin.reason.empty() || !block.reason.empty()) return;
    found.push_back({Code::writable_and_executable, executable.origin.span,
                     fmt::format("the job can write any program to `{}` and run it", path),
                     "remove this, or say why the job needs it with `because \"…\"`"});
  };
  for (const PathRule& rule : policy.paths) {
    if (rule.kind == PathRuleKind::scratch) check(rule.path, rule.executable, rule.origin);
  }
  for (const InputBlock& input : policy.inputs) {
    if (input.writable.value) check("/in/" + input.name, input.executable, input.origin);
  }
  for (const LayerBlock& layer : policy.layers) {
    if (layer.writable.value) check(layer.path.value, layer.executable, layer.origin);
  }
  return found;
}

// A colon is legal in a path, so Docker's "source:destination" would fail only when a job starts.
Diagnostics check_volume_like_paths(const Policy& policy) {
  Diagnostics found;
  for (const PathRule& rule : policy.paths) {
    if (rule.kind != PathRuleKind::read && rule.kind != PathRuleKind::execute) continue;
    const auto parts = split(rule.source, ':');
    if (parts.size() < 2 || !parts[1].starts_with('/') || rule.path != rule.source) continue;
    found.push_back(
        {Code::path_like_volume, rule.origin.span, "this is one path, with a `:` in it",
         fmt::format(R"(write `{} host "{}" as "{}"`)",
                     rule.kind == PathRuleKind::read ? "read" : "execute", parts[0], parts[1])});
  }
  return found;
}

// Each is held against every `network` and `fetch` block.
constexpr std::size_t asserted_url_limit = 200;

std::size_t count_urls(const Assertions& assertions) {
  std::size_t count = 0;
  for (const RequestAssertion& one : assertions.requests) count += one.urls.size();
  for (const GuardedAssertion& guarded : assertions.guarded)
    count += count_urls(guarded.claim) + count_urls(guarded.unless);
  return count;
}

Diagnostics analyse_requests(const Policy& policy) {
  if (count_urls(policy.assertions) > asserted_url_limit) {
    return {{Code::compiler_limit, policy.origin.span,
             fmt::format("a policy's assertions name at most {} URLs", asserted_url_limit),
             "join them with wildcards"}};
  }
  Diagnostics all = check_request_overlaps(policy);
  std::ranges::move(check_request_assertions(policy), std::back_inserter(all));
  return all;
}

Diagnostics analyse_sandbox(const Policy& policy, JudgedAs role) {
  if (policy.process.run.size() + count_questions(policy.assertions) > question_limit) {
    return {{Code::compiler_limit, policy.origin.span,
             fmt::format("this policy has more than {} syscall assertions, asserted paths and "
                         "`run` patterns",
                         question_limit),
             "join them with wildcards and lists of syscalls"}};
  }
  const Layout layout = lay_out(policy);
  const JobTree tree(layout.placements);
  Diagnostics all = layout.diagnostics;
  const auto add = [&](const Diagnostics& more) {
    all.insert(all.end(), more.begin(), more.end());
  };
  // A rule that could not be placed may be the very one that the entry program needs.
  if (layout.diagnostics.empty()) add(check_startable(policy, tree));
  add(check_dangerous_mounts(layout, tree));
  add(check_path_assertions(policy, layout, tree));
  add(check_setting_assertions(policy, role));
  add(check_secret_assertions(policy));
  // A ceiling may grant both of two things that no one policy may have together.
  const auto& guarded = policy.assertions.guarded;
  if (role == JudgedAs::job && !guarded.empty() &&
      count_urls(policy.assertions) <= asserted_url_limit)
    add(refute_assertions(policy, {.guarded = guarded}, policy));
  if (role == JudgedAs::job && policy.unwritten.origin.is_written()) {
    all.push_back({Code::ceiling_only_setting, policy.unwritten.origin.span,
                   "only a ceiling may set `unwritten`",
                   "remove it; a ceiling is given as `--within`, and is never built"});
  }
  for (const LayerBlock& layer : policy.layers) {
    if (role == JudgedAs::job && layer.from.value.empty()) {
      all.push_back({Code::bad_layer, layer.origin.span,
                     "this layer does not say whose output it trusts",
                     "add `from = \"./install.policy\"`"});
    }
  }
  add(check_session(policy));
  add(check_hosts_are_named(policy));
  add(analyse_requests(policy));
  add(analyse_syscalls(policy));
  add(lint_syscalls(policy));
  add(lint_network(policy));
  add(check_writable_and_executable(policy));
  add(check_volume_like_paths(policy));
  return all;
}

}  // namespace

Diagnostics check_endings(const Policy& policy, Timestamp now) {
  constexpr std::chrono::days notice{30};
  Diagnostics found;
  for (const auto& [time, origin] : policy.endings) {
    if (now + notice < time) break;
    const bool is_over = now >= time;
    found.push_back({is_over ? Code::grant_ended : Code::grant_ends_soon, origin.span,
                     fmt::format("the last day of this grant {} {}", is_over ? "was" : "is",
                                 last_day_before(time)),
                     "remove the grant, or have a later date reviewed"});
  }
  return found;
}

Diagnostics analyse(const Policy& policy, JudgedAs role) {
  Diagnostics all = analyse_sandbox(policy, role);
  // Verifiers may share a policy.
  std::set<std::tuple<Span, Code, std::string>> reported;
  for (const VerifierBlock& verifier : policy.verifiers) {
    for (Diagnostic& found : check_command(verifier)) all.push_back(std::move(found));
    for (Diagnostic& found : analyse_sandbox(with_inputs_of(policy, verifier), JudgedAs::job)) {
      if (reported.emplace(found.span, found.code, found.message).second)
        all.push_back(std::move(found));
    }
  }
  return all;
}

}  // namespace policyc::compiler
