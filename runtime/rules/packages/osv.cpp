#include "runtime/rules/packages/osv.h"

#include <algorithm>

#include "runtime/base/text.h"
#include "runtime/rules/packages/cvss.h"
#include "runtime/rules/packages/names.h"
#include "runtime/rules/packages/registry_json.h"

namespace policyc {
namespace {

constexpr std::size_t longest_advisory_id = 100;
constexpr std::string_view embedded_malware = "CWE-506";

std::vector<std::string> strings_in(JsonView list) {
  std::vector<std::string> strings;
  for (const JsonView item : list.parts()) {
    if (item.is_string()) strings.emplace_back(item.text());
  }
  return strings;
}

std::optional<Rating> rating_of_label(std::string_view written) {
  const std::string label = to_lower_ascii(written);
  if (label == "low") return Rating::low;
  if (label == "moderate" || label == "medium") return Rating::medium;
  if (label == "high") return Rating::high;
  if (label == "critical") return Rating::critical;
  return std::nullopt;
}

Rating rating_of_score(int tenths) {
  if (tenths < 40) return Rating::low;
  if (tenths < 70) return Rating::medium;
  return tenths < 90 ? Rating::high : Rating::critical;
}

// The worst of the database's own label and the scores that we can work out.
Rating rating_of(JsonView advisory, JsonView affected) {
  const JsonView specific = member_of(advisory, "database_specific");
  const auto is_report_of_malware = [](std::string_view id) { return id.starts_with("MAL-"); };
  if (is_report_of_malware(text_of(advisory, "id")) ||
      std::ranges::any_of(strings_in(member_of(advisory, "aliases")), is_report_of_malware) ||
      std::ranges::count(strings_in(member_of(specific, "cwe_ids")), embedded_malware) > 0)
    return Rating::malicious;
  std::optional<Rating> worst = rating_of_label(text_of(specific, "severity"));
  for (const JsonView holder : {advisory, affected}) {
    for (const JsonView severity : member_of(holder, "severity").parts()) {
      if (const auto score = cvss_base_score(text_of(severity, "score")))
        worst = std::max(worst, std::optional(rating_of_score(*score)));
    }
  }
  return worst.value_or(Rating::unrated);
}

struct RangeEvent {
  std::optional<Version> version;  // none for the very beginning
  AffectedRange bound;             // has exactly one member
};

// Old releases have versions such as "0.4.x". The numbers at its start then stand for it, so that
// the range grows a little. With no numbers, that end of the range is open.
std::optional<RangeEvent> read_event(Ecosystem ecosystem, JsonView event) {
  AffectedRange bound{std::string(text_of(event, "introduced"))};
  if (bound.introduced.empty()) bound.fixed = text_of(event, "fixed");
  if (bound.introduced.empty() && bound.fixed.empty())
    bound.last_affected = text_of(event, "last_affected");
  if (bound.introduced == "0") return RangeEvent{std::nullopt, bound};
  const std::string text = bound.introduced + bound.fixed + bound.last_affected;
  if (auto version = Version::parse(ecosystem, text)) return RangeEvent{std::move(version), bound};

  std::string numbers = text.substr(0, text.find_first_not_of("0123456789."));
  while (numbers.ends_with('.')) numbers.pop_back();
  if (bound.introduced.empty()) {
    if (const std::string all = numbers + ".999999999"; Version::parse(ecosystem, all))
      numbers = all;
    const auto last = Version::parse(ecosystem, numbers);
    return last ? std::optional(RangeEvent{last, {.last_affected = numbers}}) : std::nullopt;
  }
  numbers += ecosystem == Ecosystem::npm ? "-0" : ".dev0";
  const auto first = Version::parse(ecosystem, numbers);
  return RangeEvent{first, {first ? numbers : "0"}};
}

// Events may come in any order. A `limit` only narrows a range, and is left out.
Result<> add_ranges(Ecosystem ecosystem, JsonView listed, std::vector<AffectedRange>& ranges) {
  std::vector<RangeEvent> events;
  for (const JsonView written : listed.parts()) {
    if (auto event = read_event(ecosystem, written)) events.push_back(std::move(*event));
  }
  const auto opens = [](const RangeEvent& event) { return !event.bound.introduced.empty(); };
  if (std::ranges::none_of(events, opens)) return fail("a range has no `introduced`");
  std::ranges::stable_sort(events, {}, &RangeEvent::version);
  bool is_open = false;
  for (auto event = events.begin(); event != events.end(); ++event) {
    // At one version, a range may end and the next begin, or one may begin and end.
    const auto next = std::next(event);
    if (opens(*event) == is_open && next != events.end() && next->version == event->version)
      std::iter_swap(event, next);
    if (opens(*event) == is_open) continue;
    is_open = !is_open;
    if (is_open) {
      ranges.push_back({event->version ? event->bound.introduced : ""});
    } else {
      ranges.back().fixed = event->bound.fixed;
      ranges.back().last_affected = event->bound.last_affected;
    }
  }
  return {};
}

}  // namespace

Result<> OsvExport::add(std::string saved) {
  const JsonDocument document = TRY(JsonDocument::parse(from_saved_text(std::move(saved))));
  const JsonView advisory = document.root();
  const std::string_view id = text_of(advisory, "id");
  if (id.empty() || id.size() > longest_advisory_id || printable(id) != id)
    return fail("it is not an OSV advisory, since it has no `id`");
  const auto modified = parse_published_time(text_of(advisory, "modified"));
  if (!modified) return fail("its `modified` is not a time such as 2027-01-02T03:04:05Z");
  if (!text_of(advisory, "withdrawn").empty()) return {};

  std::set<std::string> ecosystems;
  for (const JsonView affected : member_of(advisory, "affected").parts()) {
    const std::string named =
        to_lower_ascii(trim(text_of(member_of(affected, "package"), "ecosystem")));
    ecosystems.insert(named);
    if (named == to_string(ecosystem_)) TRY(add_affected(advisory, affected));
  }
  if (ecosystems.contains(std::string(to_string(ecosystem_)))) {
    ++count_;
    newest_ = std::max(newest_, *modified);
  }
  if (ecosystems.empty()) return {};
  if (!in_every_advisory_) in_every_advisory_ = ecosystems;
  std::erase_if(*in_every_advisory_, [&](auto& named) { return !ecosystems.contains(named); });
  return {};
}

Result<> OsvExport::add_affected(JsonView advisory, JsonView affected) {
  // The broker lets no package through whose name is not well formed.
  const auto name = package_name(ecosystem_, trim(text_of(member_of(affected, "package"), "name")));
  if (!name) return {};
  Advisory entry{std::string(text_of(advisory, "id")), rating_of(advisory, affected),
                 strings_in(member_of(affected, "versions"))};
  for (const JsonView range : member_of(affected, "ranges").parts()) {
    const std::string_view type = text_of(range, "type");
    if (type == "GIT") continue;
    if (type != "SEMVER" && type != "ECOSYSTEM") return fail("a range has an unknown `type`");
    TRY(add_ranges(ecosystem_, member_of(range, "events"), entry.ranges));
  }
  if (entry.rating == Rating::malicious && entry.versions.empty() && entry.ranges.empty())
    entry.ranges.emplace_back();
  if (entry.rating != Rating::malicious)
    aliases_[entry.id] = strings_in(member_of(advisory, "aliases"));
  advisories_[*name].push_back(std::move(entry));
  return {};
}

// PyPI's own advisories have no rating, but most are also in a database that has one.
void OsvExport::rate_by_aliases() {
  for (auto& [name, list] : advisories_) {
    const auto names_of = [&](const Advisory& advisory) {
      std::vector<std::string> names = aliases_[advisory.id];
      names.push_back(advisory.id);
      return names;
    };
    std::map<std::string, std::optional<Rating>> known;
    for (const Advisory& advisory : list) {
      if (advisory.rating > Rating::critical) continue;
      for (const std::string& id : names_of(advisory))
        known[id] = std::max(known[id], std::optional(advisory.rating));
    }
    for (Advisory& advisory : list) {
      if (advisory.rating != Rating::unrated) continue;
      std::optional<Rating> worst;
      for (const std::string& id : names_of(advisory)) worst = std::max(worst, known[id]);
      advisory.rating = worst.value_or(Rating::unrated);
    }
  }
}

Result<std::string> OsvExport::finish(std::optional<Timestamp> as_of, Timestamp now) && {
  const std::string own(to_string(ecosystem_));
  if (count_ == 0) return fail("it has no advisory for {}", own);
  // One ecosystem's export has a few advisories that also name another.
  if (in_every_advisory_ && !in_every_advisory_->empty() && !in_every_advisory_->contains(own)) {
    return fail("it is the export for {}, and has only a part of the advisories for {}",
                printable(shortened(*in_every_advisory_->begin(), 40)), own);
  }
  rate_by_aliases();
  return write_advisory_index(
      {.ecosystem = ecosystem_, .as_of = std::min(as_of.value_or(newest_), now), .count = count_},
      advisories_);
}

}  // namespace policyc
