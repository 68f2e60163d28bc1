// An image is a stack of tar archives, and nothing in them is trusted. Each member's folder is
// first turned into a path without links, and is then opened beneath the root with links forbidden.
// So if a layer makes the link `lib` to `/usr/lib`, a later `lib/a` lands at `usr/lib/a` inside the
// root, and never on the host.
//
// A layer also deletes from those below it: a member `a/.wh.b` removes `a/b`, and `a/.wh..wh..opq`
// empties `a`. These members are called whiteouts.
#include "runtime/images/unpacker/tree.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/images/record.h"

namespace policyc::unpacker {
namespace {

constexpr std::string_view whiteout = ".wh.";
constexpr std::string_view opaque_whiteout = ".wh..wh..opq";
constexpr std::size_t step_limit = 512;
constexpr std::uint64_t entry_cost = 512;  // so that empty files and folders count too

// Relative to the root, which is ".".
Result<std::string> member_path(const std::string& name) {
  if (name.size() > image_path_limit) return fail("its name is over {} bytes", image_path_limit);
  if (std::ranges::count(split(name, '/'), "..") != 0) return fail("its name has `..`");
  const std::string path = normalise_path("/" + name).substr(1);
  return path.empty() ? "." : path;
}

std::string label_of(const std::string& path) { return "member " + shortened(path, 100); }

bool is_absent(const Error& error) {
  return error.system_code == ENOENT || error.system_code == ENOTDIR;
}

bool has_kind(int folder, const std::string& name, mode_t kind) {
  struct stat status{};
  return fstatat(folder, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
         (status.st_mode & S_IFMT) == kind;
}

Result<> check_room_beneath(const std::string& folder, const std::string& name) {
  if (static_cast<std::size_t>(std::ranges::count(folder, '/')) + 2 > image_depth_limit) {
    return fail("it is nested {} deep or more", image_depth_limit);
  }
  if (folder.size() + name.size() > image_path_limit) {
    return fail("its path is over {} bytes", image_path_limit);
  }
  return {};
}

}  // namespace

Tree::Tree(std::string name, Fd root, Size limit)
    : name_(std::move(name)), root_(std::move(root)), allowance_(limit) {}

Result<Tree> Tree::create(const std::string& name, Size limit) {
  return Tree(name, TRY(make_folders_beneath(AT_FDCWD, name, 0755)), limit);
}

Result<> Tree::count_entry() {
  if (++entries_ < image_entry_limit) return allowance_.spend(entry_cost);
  return fail("the image has {} entries or more", image_entry_limit);
}

Result<> Tree::make_folder(const std::string& parent, const std::string& name) {
  TRY(check_room_beneath(parent, name));
  TRY(count_entry());
  const Fd folder = TRY(open_beneath(root(), parent, O_PATH | O_DIRECTORY));
  if (mkdirat(folder.get(), name.c_str(), 0755) != 0) return fail_errno("cannot make {}", name);
  return {};
}

// Gives a path without links. The kernel's RESOLVE_IN_ROOT could neither make a link's missing
// target nor tell how deep it leads; it does check the result, in each `open_beneath`.
Result<std::string> Tree::resolve_folder(const std::string& path, Missing missing) {
  if (open_beneath(root(), path, O_PATH | O_DIRECTORY)) return path;
  std::string done = ".";
  std::string rest = path;
  for (std::size_t steps = 0; !rest.empty(); ++steps) {
    if (steps == step_limit) return fail("its path has a loop of links, or too many parts");
    const std::string name = rest.substr(0, rest.find('/'));
    rest.erase(0, name.size() + 1);
    if (name == "..") done = parent_path(done);
    if (name.empty() || name == "." || name == "..") continue;
    std::string next = done == "." ? name : join_path(done, name);
    if (replaced_.contains(next)) return Failure(Error{"it is replaced", ENOENT});
    if (const auto target = read_link(root(), next)) {
      if (target->starts_with('/')) done = ".";
      rest.insert(0, *target + "/");
      continue;
    }
    if (auto folder = open_beneath(root(), next, O_PATH | O_DIRECTORY); !folder) {
      if (folder.error().system_code != ENOENT || missing == Missing::fail) {
        return Failure(std::move(folder.error()));
      }
      TRY(make_folder(done, name));
    }
    done = std::move(next);
  }
  return done;
}

// `folder` has no links.
Result<> Tree::remove(const std::string& folder, const std::string& name) {
  return remove_tree(fmt::format("{}/{}/{}", name_, folder, name));
}

Result<> Tree::apply_whiteout(const std::string& path) {
  auto folder = resolve_folder(parent_path(path), Missing::fail);
  if (!folder) return is_absent(folder.error()) ? Result<>() : Failure(std::move(folder.error()));
  const std::string name = base_name(path);
  if (name != opaque_whiteout) return remove(*folder, name.substr(whiteout.size()));
  for (const auto& child : TRY(list_folder(join_path(name_, *folder)))) TRY(remove(*folder, child));
  return {};
}

// A folder that the layer lists replaces a lower link. One that a path only implies follows a link,
// as /lib leads to /usr/lib, but replaces a file.
Result<> Tree::clear_way_for_folder(std::string path, bool is_listed) {
  for (; path != "."; path = parent_path(path), is_listed = false) {
    const auto parent = open_beneath(root(), parent_path(path), O_PATH | O_DIRECTORY);
    if (!parent && parent.error().system_code == ENOTDIR) continue;
    const std::string name = base_name(path);
    const bool is_in_the_way =
        parent && has_kind(parent->get(), name, is_listed ? S_IFLNK : S_IFREG);
    return is_in_the_way ? remove(parent_path(path), name) : Result<>();
  }
  return {};
}

Result<> Tree::hide_lower(const TarMember& member, std::vector<std::string>& behind_links) {
  const std::string path = TRY(member_path(member.path));
  const std::string name = base_name(path);
  const bool is_whiteout = name.starts_with(whiteout);
  if (!is_whiteout && member.kind == MemberKind::folder) return clear_way_for_folder(path, true);
  const auto parent = open_beneath(root(), parent_path(path), O_PATH | O_DIRECTORY);
  if (is_whiteout) {
    if (!is_normal_relative(name.substr(whiteout.size())))
      return fail("it is a whiteout of no file");
    if (parent) return apply_whiteout(path);
    if (!is_absent(parent.error())) behind_links.push_back(path);
    return {};
  }
  if (!parent) return clear_way_for_folder(parent_path(path), false);
  if (has_kind(parent->get(), name, S_IFLNK) || has_kind(parent->get(), name, S_IFDIR))
    replaced_.insert(path);
  return {};
}

Result<> Tree::apply_whiteouts(ArchiveReader& layer) {
  // These come last, since they must not follow a link that the layer removes or replaces.
  std::vector<std::string> behind_links;
  while (const auto member = TRY(layer.next())) {
    TRY(within(label_of(member->path), hide_lower(*member, behind_links)));
  }
  for (const std::string& path : behind_links) TRY(within(label_of(path), apply_whiteout(path)));
  replaced_.clear();
  return {};
}

Result<> Tree::place_hard_link(const TarMember& member, int folder, const std::string& name) {
  const std::string target = TRY(within("its target", member_path(member.target)));
  const std::string parent = TRY(resolve_folder(parent_path(target), Missing::fail));
  const Fd from = TRY(open_beneath(root(), parent, O_PATH | O_DIRECTORY));
  if (linkat(from.get(), base_name(target).c_str(), folder, name.c_str(), 0) == 0) return {};
  if (errno != ENOENT || !left_out_.contains(target))
    return fail_errno("cannot link it to {}", shortened(target, 100));
  left_out_.insert(TRY(member_path(member.path)));
  return {};
}

Result<> Tree::place(const TarMember& member, ArchiveReader& archive) {
  const std::string path = TRY(member_path(member.path));
  if (path == ".") {
    return member.kind == MemberKind::folder ? Result<>() : fail("the root must be a folder");
  }
  const std::string name = base_name(path);
  // Nor does a whiteout make its folders: umoci writes some beneath what it removes or replaces.
  if (name.starts_with(whiteout)) return {};
  // GNU tar writes a file that it is given twice as a hard link to itself.
  if (member.kind == MemberKind::hard_link && member_path(member.target).value_or("") == path)
    return {};
  const std::string parent = TRY(resolve_folder(parent_path(path), Missing::create));
  const Fd folder = TRY(open_beneath(root(), parent, O_PATH | O_DIRECTORY));
  if (member.kind == MemberKind::folder && has_kind(folder.get(), name, S_IFDIR)) return {};
  // Nothing is ever written through what was there, be it a link or a file with other names.
  TRY(remove(parent, name));
  if (member.kind == MemberKind::folder) return make_folder(parent, name);
  TRY(check_room_beneath(parent, name));
  TRY(count_entry());

  if (member.kind == MemberKind::hard_link) return place_hard_link(member, folder.get(), name);
  if (member.kind == MemberKind::special) {
    left_out_.insert(path);
  } else if (member.kind == MemberKind::link) {
    if (symlinkat(member.target.c_str(), folder.get(), name.c_str()) != 0) {
      return fail_errno("cannot make the link");
    }
  } else {
    const Fd file = TRY(open_beneath(folder.get(), name, O_WRONLY | O_CREAT | O_EXCL,
                                     member.is_executable ? 0555 : 0444));
    TRY(archive.copy_to(file.get(), allowance_));
    // Python trusts a cached module only if its source has the time that it remembers.
    const std::array<timespec, 2> times{{{member.modified, 0}, {member.modified, 0}}};
    if (futimens(file.get(), times.data()) != 0) return fail_errno("cannot set its time");
  }
  return {};
}

Result<> Tree::extract(ArchiveReader& archive) {
  while (const auto member = TRY(archive.next())) {
    TRY(within(label_of(member->path), place(*member, archive)));
  }
  return {};
}

}  // namespace policyc::unpacker
