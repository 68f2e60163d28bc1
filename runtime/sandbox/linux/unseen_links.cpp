#include "runtime/sandbox/linux/unseen_links.h"

#include "runtime/base/links.h"
#include "runtime/base/path.h"

namespace policyc::sandbox {
namespace {

struct Source {
  std::string path;
  bool is_in_image;
};

// Of several places, the one with the file's own name is the easiest to act on.
std::optional<std::string> find_exposed(const MountTable& table, const PreparedMounts& mounts,
                                        const Source& real, Access access) {
  std::optional<std::string> found;
  for (const PreparedMount& prepared : mounts) {
    if (!has_source(prepared.mount) || prepared.is_in_image != real.is_in_image ||
        !gives(prepared.mount, access)) {
      continue;
    }
    auto place = find_in_job(table, prepared, real.path);
    if (place && (!found || is_within(*place, real.path))) found = std::move(place);
  }
  return found;
}

// A `hide` comes after a mount at its own path, so the last of the deepest shows.
const PreparedMount* shown_at(const PreparedMounts& mounts, const std::string& path) {
  const PreparedMount* deepest = nullptr;
  for (const PreparedMount& prepared : mounts) {
    if (is_within(path, prepared.mount.path) &&
        (deepest == nullptr || is_within(prepared.mount.path, deepest->mount.path))) {
      deepest = &prepared;
    }
  }
  return deepest;
}

struct Destination {
  std::string path;
  bool is_unseen = false;  // it was reached through a link that is not the policy's
};

// Where a path will lead for the job, which follows every link among its own files.
Destination follow_in_job(const PreparedMounts& mounts, const std::string& path) {
  bool is_unseen = false;
  const auto target_at = [&](const std::string& place) -> std::optional<std::string> {
    const PreparedMount* shown = shown_at(mounts, place);
    if (shown == nullptr) return std::nullopt;
    const Mount& mount = shown->mount;
    std::optional<std::string> target;
    if (mount.kind == MountKind::link) target = mount.source;
    if (is_tree(mount) && place != mount.path)
      target = link_target(shown->source.get(), place.substr(mount.path.size() + 1));
    is_unseen |= target && !shown->real_source.empty();
    return target;
  };
  std::string reached = follow_links(path, target_at).value_or(path);
  return {std::move(reached), is_unseen};
}

// A link that leads nowhere would fail the job later, with no word of why.
Result<> check_given_link(const PreparedMounts& mounts, const PreparedMount& link) {
  const std::string reached = follow_in_job(mounts, link.mount.path).path;
  const PreparedMount* shown = shown_at(mounts, reached);
  if (shown != nullptr && shown->mount.kind == MountKind::hidden) return {};
  if (shown != nullptr && has_source(shown->mount) && shown->is_in_image == link.is_in_image &&
      rebased_path(reached, shown->mount.path, shown->real_source) == link.link_destination) {
    return {};
  }
  if (is_as_compiled(reached, link.link_destination)) return leads_elsewhere(link.link_destination);
  return fail("a symbolic link leads to {}; name that path in the policy, or mount {} on the way",
              link.link_destination, reached);
}

Result<> check_hide(const MountTable& table, const PreparedMounts& mounts, const SourceRoots& roots,
                    const Mount& hide, const PreparedMount& holder) {
  const int root = roots.of(holder.is_in_image);
  const std::string source = rebased_path(hide.path, holder.mount.path, holder.real_source);
  const std::string folder = TRY(follow_links(parent_path(source), root));
  if (!is_as_compiled(parent_path(source), folder)) {
    const std::string real = join_path(folder, base_name(source));
    return leads_elsewhere(is_within(real, holder.real_source)
                               ? rebased_path(real, holder.real_source, holder.mount.path)
                               : real);
  }
  // A loop of links is no other file's name.
  const std::string real = follow_links(source, root).value_or(source);
  if (real == source) return {};
  const auto place = find_exposed(table, mounts, {real, holder.is_in_image}, Access::read);
  if (!place) return {};
  return fail("a symbolic link leads to {}; hide that path too", *place);
}

Failure broken_assertion(const AssertedPath& asserted, const std::string& real,
                         const std::string& place) {
  return fail(
      "cannot keep the assertion about {} ({}): a symbolic link leads to {}, and the job could {} "
      "{}; name the real path in the assertion",
      asserted.path, asserted.rule, real, to_string(asserted.access), place);
}

Result<> check_asserted_source(const MountTable& table, const PreparedMounts& mounts,
                               const SourceRoots& roots, const AssertedPath& asserted,
                               bool is_in_image) {
  const auto real = follow_links(asserted.path, roots.of(is_in_image));
  if (!real || is_as_compiled(asserted.path, *real)) return {};
  const auto place = find_exposed(table, mounts, {*real, is_in_image}, asserted.access);
  if (place) return broken_assertion(asserted, *real, *place);
  return {};
}

Result<> check_asserted_place(const PreparedMounts& mounts, const AssertedPath& asserted) {
  const auto [real, is_unseen] = follow_in_job(mounts, asserted.path);
  if (!is_unseen || is_as_compiled(asserted.path, real)) return {};
  const PreparedMount* shown = shown_at(mounts, real);
  if (shown != nullptr && gives(shown->mount, asserted.access))
    return broken_assertion(asserted, real, real);
  for (const PreparedMount& beneath : mounts) {
    if (is_within(beneath.mount.path, real) && gives(beneath.mount, asserted.access))
      return broken_assertion(asserted, real, beneath.mount.path);
  }
  return {};
}

}  // namespace

Failure leads_elsewhere(const std::string& real) {
  return fail("a symbolic link leads to {}; name that path in the policy", real);
}

std::optional<std::string> find_in_job(const MountTable& table, const PreparedMount& prepared,
                                       const std::string& real) {
  std::string place = prepared.mount.path;
  if (is_within(real, prepared.real_source)) {
    place = rebased_path(real, prepared.real_source, place);
  } else if (!is_within(prepared.real_source, real)) {
    return std::nullopt;
  }
  if (is_hidden(table, place)) return std::nullopt;
  return place;
}

Result<> check_unseen_links(const Bundle& bundle, const PreparedMounts& mounts,
                            const SourceRoots& roots) {
  const std::vector<std::size_t> holders = holders_of(mounts);
  // Backwards, so that a `hide` in /usr is named before the one that it implies in /bin or /lib.
  for (std::size_t index = mounts.size(); index-- > 0;) {
    const Mount& mount = mounts[index].mount;
    const PreparedMount& holder = mounts[holders[index]];
    if (mount.kind == MountKind::hidden && !holder.real_source.empty())
      TRY(within(cannot_mount(mount), check_hide(bundle.mounts, mounts, roots, mount, holder)));
    if (!mounts[index].link_destination.empty())
      TRY(within(cannot_mount(mount), check_given_link(mounts, mounts[index])));
  }
  for (const AssertedPath& asserted : bundle.asserted_paths) {
    TRY(check_asserted_source(bundle.mounts, mounts, roots, asserted, false));
    if (roots.image) TRY(check_asserted_source(bundle.mounts, mounts, roots, asserted, true));
    TRY(check_asserted_place(mounts, asserted));
  }
  return {};
}

}  // namespace policyc::sandbox
