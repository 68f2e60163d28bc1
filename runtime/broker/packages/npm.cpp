#include "runtime/broker/packages/npm.h"

#include <map>

#include "runtime/rules/packages/registry_json.h"

namespace policyc::broker {
namespace {

using Members = std::map<std::string, std::string, std::less<>>;  // each value is JSON

std::string quoted(std::string_view text) { return canonical_json(Json(text)); }

std::string with_members(JsonView object, Members members) {
  for (std::size_t index = 0; object.is_object() && index < object.part_count(); ++index) {
    if (const std::string_view name = object.name(index).text(); !members.contains(name))
      members.emplace(name, to_string(object.part(index)));
  }
  std::string text = "{";
  for (const auto& [name, value] : members)
    text.append(text.size() > 1 ? "," : "").append(quoted(name)).append(":").append(value);
  return text + "}";
}

Release npm_release(std::string_view version, JsonView manifest, JsonView times) {
  Release release{.version = std::string(version),
                  .published = parse_published_time(text_of(times, version))};
  const JsonView file = member_of(manifest, "dist");
  const auto checksums =
      checksums_in(fmt::format("{} sha1:{}", text_of(file, "integrity"), text_of(file, "shasum")));
  if (!checksums.empty()) release.checksum = checksums.front();
  return release;
}

// The newest release up to `latest` that is not refused, or else `latest` itself.
std::string_view acceptable_latest(std::string_view latest, const std::vector<Release>& releases,
                                   const Members& refused) {
  const auto ceiling = Version::parse(Ecosystem::npm, latest);
  std::optional<Version> best;
  for (const Release& release : releases) {
    auto version = Version::parse(Ecosystem::npm, release.version);
    if (version <= best || version > ceiling || version->is_prerelease() ||
        refused.contains(release.version))
      continue;
    best = std::move(version);
    latest = release.version;
  }
  return latest;
}

}  // namespace

Result<Metadata> read_npm_metadata(std::string text, const std::string& name,
                                   const Objection& objection) {
  const JsonDocument document = TRY(JsonDocument::parse(text));
  const JsonView root = document.root();
  if (text_of(root, "name") != name) return fail("it is not about that package");
  const JsonView versions = member_of(root, "versions");
  Metadata metadata;
  Members refused;
  for (std::size_t index = 0; versions.is_object() && index < versions.part_count(); ++index) {
    const Release& release = metadata.releases.emplace_back(
        npm_release(versions.name(index).text(), versions.part(index), member_of(root, "time")));
    if (const auto why = objection ? objection(release) : std::nullopt)
      refused[release.version] = with_members(versions.part(index), {{"deprecated", quoted(*why)}});
  }
  if (refused.empty()) {
    if (objection) metadata.for_job = std::move(text);
    return metadata;
  }
  Members changes;
  const JsonView tags = member_of(root, "dist-tags");
  if (const std::string_view latest = text_of(tags, "latest"); refused.contains(latest)) {
    changes["dist-tags"] = with_members(
        tags, {{"latest", quoted(acceptable_latest(latest, metadata.releases, refused))}});
  }
  changes["versions"] = with_members(versions, std::move(refused));
  metadata.for_job = with_members(root, std::move(changes));
  return metadata;
}

}  // namespace policyc::broker
