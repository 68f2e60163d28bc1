// The terms on which a request is allowed. Those of an old block bind each new block that shares a
// request with it, and new blocks that share one old block add up against its budgets.
#include <algorithm>
#include <limits>

#include "compiler/review/requests.h"
#include "runtime/base/text.h"
#include "runtime/rules/network/address.h"

namespace policyc::compiler {
namespace {

template <typename T>
Change changed(std::string_view name, const SharedRequest& shared,
               Setting<T> NetworkBlock::* member, const auto& text_of, const std::string& example) {
  const auto stance = [&](const RequestGrant& grant) {
    const Setting<T>& setting = grant.*member;
    return Stance{std::string(text_of(setting.value)), written_or(setting.origin, grant.origin)};
  };
  return {.subject = fmt::format("{} of {}", name, shared.now->title()),
          .before = stance(*shared.old),
          .after = stance(*shared.now),
          .example = example,
          .certain = shared.request.certain};
}

constexpr auto quantity = [](auto value) { return to_string(value); };

std::string query_text(const QueryRule& query) {
  if (query.any) return "any";
  return query.names.empty() ? "none" : join(query.names, ", ");
}

std::optional<std::string> new_query_name(const QueryRule& old, const QueryRule& now) {
  if (old.any) return std::nullopt;
  const auto is_new = [&](const std::string& name) {
    return std::ranges::count(old.names, name) == 0;
  };
  if (now.any) {
    std::string name = "x";
    while (!is_new(name)) name += 'x';
    return name;
  }
  const auto found = std::ranges::find_if(now.names, is_new);
  return found == now.names.end() ? std::nullopt : std::optional(*found);
}

Changes wider_response(const Sides& sides, const SharedRequest& shared) {
  const Size size = shared.now->response.value;
  if (size <= shared.old->response.value || !sides.binds(shared.old->response.origin)) return {};
  return {changed("response", shared, &NetworkBlock::response, quantity,
                  fmt::format("get {} from {}", to_string(size), shared.request.text()))};
}

Changes wider_redirects(const Sides& sides, const SharedRequest& shared) {
  const RequestGrant& old = *shared.old;
  const Redirects now = shared.now->redirects.value;
  // Each hop under a `network` block is judged as a request, so its default need not bind.
  const bool binds = old.fetch != nullptr || sides.binds(old.redirects.origin);
  if (now <= old.redirects.value || !binds) return {};
  return {changed("redirects", shared, &NetworkBlock::redirects, quantity,
                  fmt::format("follow a redirect from {} to another {}", shared.request.text(),
                              now == Redirects::same_host ? "path" : "host"))};
}

Changes wider_exchange(const Sides& sides, const SharedRequest& shared) {
  const RequestGrant& old = *shared.old;
  const RequestGrant& now = *shared.now;
  const std::string request = shared.request.text();
  Changes changes = wider_route(sides, shared);
  append(changes, wider_packages(sides, shared));
  if (const auto name = new_query_name(old.query.value, now.query.value)) {
    changes.push_back(changed("query", shared, &NetworkBlock::query, query_text,
                              fmt::format("{}?{}=1", request, *name)));
  }
  append(changes, wider_response(sides, shared));
  // If neither side sets it, it grew only because `time` did, and that is reported.
  const bool is_set = old.expires.origin.is_written() || now.expires.origin.is_written();
  if (now.expires.value > old.expires.value && is_set && sides.binds(old.expires.origin)) {
    changes.push_back(changed("expires", shared, &NetworkBlock::expires, quantity,
                              fmt::format("{} after {}", request, to_string(now.expires.value))));
  }
  return changes;
}

// A body must satisfy the schema of every line that covers its path, in any spelling. What a schema
// accepts is not compared. `shared` searches the requests that both blocks allow.
std::optional<Change> lost_schema(const RequestSides& sides, const RequestGrant& grant,
                                  const Target& target, const GrantSearch& shared,
                                  const RulePath& old) {
  const RulePaths& schemas = sides.now.under_schemas(grant, target);
  const auto is_kept = [&](const RequestLine& line) {
    return is_same_json(line.schema.value.value_or(""), old.line->schema.value.value_or(""));
  };
  const auto request = shared.find_covered_by(old.written, {&schemas, is_kept});
  if (!request) return std::nullopt;
  const bool has_another = !schemas.covering(request->url.path).empty();
  return Change{.subject = fmt::format("schema of {} {} in {}", target.method,
                                       join(old.line->paths, ", "), grant.title()),
                .before = {"a schema", written_or(old.line->schema.origin, old.line->origin)},
                .after = {has_another ? "another schema" : "none", request->origin},
                .example = request->text() + " with a body that only one side accepts",
                .certain = request->certain && !has_another};
}

struct Budget {
  std::string_view name;
  Setting<std::uint64_t> (*read)(const NetworkBlock&);
  bool is_size;
  std::string_view example;
};

template <Setting<Size> NetworkBlock::* member>
Setting<std::uint64_t> bytes_of(const NetworkBlock& block) {
  return {(block.*member).value.bytes, (block.*member).origin};
}

constexpr Budget budgets[] = {
    {"requests", [](const NetworkBlock& block) { return block.requests; }, false,
     "send {} requests such as {}"},
    {"upload", bytes_of<&NetworkBlock::upload>, true, "send {} in requests such as {}"},
    {"download", bytes_of<&NetworkBlock::download>, true, "get {} from requests such as {}"},
};

// `heirs` all have the same old block.
std::optional<Change> wider_budget(const Sides& sides, const Budget& budget,
                                   const std::vector<SharedRequest>& heirs) {
  const SharedRequest& last = heirs.back();
  const auto old = budget.read(*last.old);
  std::uint64_t total = 0;
  std::vector<std::string> titles;
  for (const SharedRequest& heir : heirs) {
    total +=
        std::min(budget.read(*heir.now).value, std::numeric_limits<std::uint64_t>::max() - total);
    titles.push_back(heir.now->title());
  }
  if (total <= old.value || !sides.binds(old.origin)) return std::nullopt;
  const auto text_of = [&](std::uint64_t value) {
    return budget.is_size ? to_string(Size{value}) : std::to_string(value);
  };
  return Change{
      .subject = fmt::format("{} of {}", budget.name, join(titles, " and ")),
      .before = {text_of(old.value), written_or(old.origin, last.old->origin)},
      .after = {text_of(total) + (heirs.size() > 1 ? " together" : ""),
                written_or(budget.read(*last.now).origin, last.now->origin)},
      .example = fmt::format(fmt::runtime(budget.example), text_of(total), last.request.text()),
      .certain = last.request.certain};
}

// A block of `after`, and its requests that an old block allows too.
struct Heir {
  const RequestGrant* grant;
  std::vector<Target> targets;
  std::set<const RequestLine*> met{};  // the old `allow` lines that share a path with it
  std::optional<FoundRequest> request{};
  std::optional<FoundRequest> get{};  // which a fetch may be redirected to
};

Heir heir_of(const RequestSides& sides, const RequestGrant& grant) {
  Heir heir{&grant, sides.hosts.targets_of(grant)};
  for (const Target& target : heir.targets) {
    const RulePaths& old = sides.old.allowed(target);
    for (const RulePath& path : sides.now.allowed(grant, target.method).written()) {
      for (const RulePath* other : old.near(path.written)) heir.met.insert(other->line);
    }
  }
  return heir;
}

// Finds the heir's requests, and adds the schemas that it lost.
void compare_lines(const RequestSides& sides, const RequestGrant& old, Heir& heir,
                   Changes& changes) {
  heir.request = heir.get = std::nullopt;
  const auto is_met = [&](const RequestLine& line) { return heir.met.contains(&line); };
  if (std::ranges::none_of(old.allow, is_met)) return;
  std::set<std::pair<std::string, const RequestLine*>> reported;
  for (const Target& target : heir.targets) {
    if (!reaches(old, target)) continue;
    const GrantSearch shared(sides.now, *heir.grant, target,
                             {&sides.old.allowed(old, target.method),
                              {&sides.old.denied(target), &sides.old.taken_from(old, target)}});
    const auto request = shared.find_any();
    if (!request) continue;
    if (!heir.request || !heir.request->certain) heir.request = request;
    if (!heir.get && target.method == "GET") heir.get = request;
    for (const RulePath& path : sides.old.under_schemas(old, target).written()) {
      if (reported.contains({target.method, path.line})) continue;
      auto change = lost_schema(sides, *heir.grant, target, shared, path);
      if (!change) continue;
      reported.emplace(target.method, path.line);
      changes.push_back(std::move(*change));
    }
  }
}

// A fetch with `redirects = granted` takes its own size and redirects wherever a `network` block
// allows GET, so it shares that block's place in the ceiling.
void add_redirected_fetches(const Sides& sides, const RequestGrant& old,
                            const std::vector<Heir>& all, std::vector<SharedRequest>& shared,
                            Changes& changes) {
  const auto way = std::ranges::find_if(
      all, [](const Heir& heir) { return heir.grant->fetch == nullptr && heir.get; });
  if (way == all.end() || !way->get) return;
  for (const Heir& heir : all) {
    const RequestGrant& now = *heir.grant;
    if (now.fetch == nullptr || now.redirects.value != Redirects::granted || heir.request) continue;
    shared.emplace_back(&old, &now, *way->get);
    append(changes, wider_redirects(sides, shared.back()));
    append(changes, wider_response(sides, shared.back()));
  }
}

}  // namespace

Changes wider_route(const Sides& sides, const SharedRequest& shared) {
  const RequestGrant& old = *shared.old;
  const RequestGrant& now = *shared.now;
  const std::string request = shared.request.text();
  Changes changes;
  if (const auto address = address_beyond(now.addresses.value, old.addresses.value)) {
    const auto text_of = [](const std::vector<std::string>& ranges) {
      return ranges.empty() ? "public" : join(ranges, ", ");
    };
    changes.push_back(changed("addresses", shared, &NetworkBlock::addresses, text_of,
                              fmt::format("{} at {}", request, to_string(*address))));
  }
  // A credential replaces the job's header, so without it the job chooses whom it acts as. A
  // ceiling only offers its credential, and a job has no say in a fetch.
  const std::string& secret = now.credential.value;
  const bool may_drop = !sides.binds_unwritten() || now.fetch != nullptr;
  if (secret != old.credential.value && !(secret.empty() && may_drop)) {
    const auto text_of = [](const std::string& name) { return name.empty() ? "none" : name; };
    changes.push_back(changed("credential", shared, &NetworkBlock::credential, text_of,
                              request + (secret.empty() ? " with the job's own credential"
                                                        : " with the secret " + secret)));
  }
  append(changes, wider_redirects(sides, shared));
  return changes;
}

Changes wider_terms(const RequestSides& sides, const std::vector<const RequestGrant*>& grants) {
  std::vector<Heir> heirs;
  heirs.reserve(grants.size());
  for (const RequestGrant* now : grants) heirs.push_back(heir_of(sides, *now));
  Changes changes;
  for (const RequestGrant& old : sides.old.networks()) {
    std::vector<SharedRequest> shared;
    for (Heir& heir : heirs) {
      compare_lines(sides, old, heir, changes);
      if (!heir.request) continue;
      append(changes, wider_exchange(sides, shared.emplace_back(&old, heir.grant, *heir.request)));
    }
    add_redirected_fetches(sides, old, heirs, shared, changes);
    if (shared.empty()) continue;
    for (const Budget& budget : budgets) {
      if (auto change = wider_budget(sides, budget, shared)) changes.push_back(std::move(*change));
    }
  }
  return changes;
}

}  // namespace policyc::compiler
