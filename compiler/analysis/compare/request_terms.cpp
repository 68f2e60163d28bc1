// The terms on which a request is allowed. Those of an old block bind each new block that shares a
// request with it, and new blocks that share one old block add up against its budgets.
#include <algorithm>
#include <limits>

#include "compiler/analysis/compare/requests.h"
#include "runtime/format/network/address.h"
#include "runtime/support/text.h"

namespace policyc {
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

Changes wider_exchange(const Sides& sides, const SharedRequest& shared) {
  const RequestGrant& old = *shared.old;
  const RequestGrant& now = *shared.now;
  const std::string request = shared.request.text();
  Changes changes = wider_route(sides, shared);
  if (const auto name = new_query_name(old.query.value, now.query.value)) {
    changes.push_back(changed("query", shared, &NetworkBlock::query, query_text,
                              fmt::format("{}?{}=1", request, *name)));
  }
  if (now.response.value > old.response.value && sides.binds(old.response.origin)) {
    changes.push_back(
        changed("response", shared, &NetworkBlock::response, quantity,
                fmt::format("get {} from {}", to_string(now.response.value), request)));
  }
  // If neither side sets it, it grew only because `time` did, and that is reported.
  const bool is_set = old.expires.origin.is_written() || now.expires.origin.is_written();
  if (now.expires.value > old.expires.value && is_set && sides.binds(old.expires.origin)) {
    changes.push_back(changed("expires", shared, &NetworkBlock::expires, quantity,
                              fmt::format("{} after {}", request, to_string(now.expires.value))));
  }
  return changes;
}

// A body must satisfy the schema of every line that matches. What a schema accepts is not compared.
std::optional<Change> lost_schema(const RequestSides& sides, const RequestGrant& grant,
                                  const Target& target, const RequestLine& old) {
  if (!old.schema.value || std::ranges::count(old.methods, target.method) == 0) return std::nullopt;
  std::vector<RequestLine> kept;
  std::vector<RequestLine> others;
  for (const RequestLine& line : grant.allow) {
    if (!line.schema.value) continue;
    (is_same_json(*line.schema.value, *old.schema.value) ? kept : others).push_back(line);
  }
  const auto request = sides.now.find(grant, target, {old.paths}, paths_for(kept, target.method));
  if (!request) return std::nullopt;
  const bool has_another = !find_url_path({{request->url.path}}, paths_for(others, target.method));
  return Change{.subject = fmt::format("schema of {} {} in {}", target.method,
                                       join(old.paths, ", "), grant.title()),
                .before = {"a schema", written_or(old.schema.origin, old.origin)},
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

// Adds the schemas that were lost, and gives a request that both blocks allow.
std::optional<FoundRequest> compare_lines(const RequestSides& sides, const RequestGrant& old,
                                          const RequestGrant& now, Changes& changes) {
  std::optional<FoundRequest> shared;
  std::set<std::string> reported;
  for (const Target& target : sides.hosts.targets_of(now)) {
    if (!reaches(old, target)) continue;
    Patterns outside = sides.old.denied_paths(target);
    std::ranges::move(sides.old.taken_from(old, target), std::back_inserter(outside));
    if (!shared || !shared->certain) {
      auto found = sides.now.find(now, target, {paths_for(old.allow, target.method)}, outside);
      if (found) shared = std::move(found);
    }
    for (const RequestLine& line : old.allow) {
      auto change = lost_schema(sides, now, target, line);
      if (change && reported.insert(change->subject).second) changes.push_back(std::move(*change));
    }
  }
  return shared;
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
  if (!now.credential.value.empty() && now.credential.value != old.credential.value) {
    const auto text_of = [](const std::string& name) { return name.empty() ? "none" : name; };
    changes.push_back(changed("credential", shared, &NetworkBlock::credential, text_of,
                              fmt::format("{} with the secret {}", request, now.credential.value)));
  }
  // Each hop under a `network` block is judged as a request, so its default need not bind.
  const bool binds = old.fetch != nullptr || sides.binds(old.redirects.origin);
  if (now.redirects.value > old.redirects.value && binds) {
    const bool stays = now.redirects.value == Redirects::same_host;
    changes.push_back(changed(
        "redirects", shared, &NetworkBlock::redirects, quantity,
        fmt::format("follow a redirect from {} to another {}", request, stays ? "path" : "host")));
  }
  return changes;
}

Changes wider_terms(const RequestSides& sides, const std::vector<const RequestGrant*>& grants) {
  Changes changes;
  for (const RequestGrant& old : sides.old.networks()) {
    std::vector<SharedRequest> heirs;
    for (const RequestGrant* now : grants) {
      const std::string& host = now->host.value;
      if (!covers_host(old.host.value, host) && !covers_host(host, old.host.value)) continue;
      const auto request = compare_lines(sides, old, *now, changes);
      if (request) append(changes, wider_exchange(sides, heirs.emplace_back(&old, now, *request)));
    }
    if (heirs.empty()) continue;
    for (const Budget& budget : budgets) {
      if (auto change = wider_budget(sides, budget, heirs)) changes.push_back(std::move(*change));
    }
  }
  return changes;
}

}  // namespace policyc
