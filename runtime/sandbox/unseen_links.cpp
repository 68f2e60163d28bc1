#include "runtime/sandbox/unseen_links.h"

#include "runtime/support/links.h"
#include "runtime/support/path.h"

namespace policyc {
namespace {

struct Source {
  std::string path;
  bool is_in_image;
};

std::optional<std::string> find_exposed(const MountTable& table, const PreparedMounts& mounts,
                                        const Source& real, Access access) {
  for (const PreparedMount& prepared : mounts) {
    if (!has_source(prepared.mount) || prepared.is_in_image != real.is_in_image ||
        !gives(prepared.mount, access)) {
      continue;
    }
    if (auto place = find_in_job(table, prepared, real.path)) return place;
  }
  return std::nullopt;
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

Result<> check_asserted(const MountTable& table, const PreparedMounts& mounts,
                        const SourceRoots& roots, const AssertedPath& asserted, bool is_in_image) {
  const auto real = follow_links(asserted.path, roots.of(is_in_image));
  if (!real || is_as_compiled(asserted.path, *real)) return {};
  const auto place = find_exposed(table, mounts, {*real, is_in_image}, asserted.access);
  if (!place) return {};
  return fail(
      "cannot keep the assertion about {} ({}): a symbolic link leads to {}, and the job could {} "
      "{}; name the real path in the assertion",
      asserted.path, asserted.rule, *real, to_string(asserted.access), *place);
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
  for (std::size_t index = 0; index < mounts.size(); ++index) {
    const Mount& mount = mounts[index].mount;
    const PreparedMount& holder = mounts[holders[index]];
    if (mount.kind != MountKind::hidden || holder.real_source.empty()) continue;
    TRY(within(cannot_mount(mount), check_hide(bundle.mounts, mounts, roots, mount, holder)));
  }
  for (const AssertedPath& asserted : bundle.asserted_paths) {
    TRY(check_asserted(bundle.mounts, mounts, roots, asserted, false));
    if (roots.image) TRY(check_asserted(bundle.mounts, mounts, roots, asserted, true));
  }
  return {};
}

}  // namespace policyc
