#include "compiler/driver/git_revision.h"

#include <cerrno>
#include <climits>

#include "runtime/base/path.h"
#include "runtime/base/process.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

constexpr Size listing_limit = mebibytes(512);
constexpr std::string_view link_mode = "120000";
constexpr std::string_view file_mode_start = "100";

Result<std::string> git(const std::string& folder, std::vector<std::string> words, Size limit) {
  words.insert(words.begin(), {"git", "--git-dir=.git", "--no-replace-objects"});
  return capture_program(words, "", seconds(120), folder, limit);
}

}  // namespace

Result<std::string> GitRevision::repository_for(const std::string& path) {
  const std::string here = TRY(real_path("."));
  const std::string written = normalise_path(join_path(here, path));
  const std::string real = real_path(path).value_or(written);
  const auto outer = repository_around(here);
  if (outer && (is_within(written, *outer) || is_within(real, *outer))) return *outer;
  if (const auto own = repository_around(real)) return *own;
  return fail("--base needs {} to be in a repository", path);
}

Result<GitRevision> GitRevision::find(const std::string& repository, const std::string& reference) {
  const auto commit =
      git(repository, {"rev-parse", "--verify", "--end-of-options", reference + "^{commit}"},
          kibibytes(64));
  if (!commit && commit.error().system_code != 0) return Failure(commit.error());
  if (!commit)
    return fail("the repository {} has no commit `{}`; a shallow clone may have to fetch it",
                repository, reference);
  const std::string listing = TRY(within(
      "the files of `" + reference + "`",
      git(repository, {"ls-tree", "-r", "-t", "-z", "--full-tree", std::string(trim(*commit))},
          listing_limit)));
  GitRevision revision;
  revision.top_ = repository;
  // Each entry is "MODE TYPE OBJECT", a tab, and the path.
  for (const std::string_view line : split(listing, '\0')) {
    const std::size_t tab = line.find('\t');
    if (tab == std::string_view::npos) continue;
    const auto words = split(line.substr(0, tab), ' ');
    revision.entries_[join_path(repository, line.substr(tab + 1))] = {std::string(words.front()),
                                                                      std::string(words.back())};
  }
  return revision;
}

bool GitRevision::has(const std::string& path) const {
  return path == top_ || entries_.contains(path);
}

Result<std::string> GitRevision::content_of(const Entry& entry, Size limit) const {
  const auto known = contents_.find(entry.object);
  if (known != contents_.end() && known->second.size() <= limit.bytes) return known->second;
  std::string content = TRY(git(top_, {"cat-file", "blob", entry.object}, limit));
  return contents_[entry.object] = std::move(content);
}

// A link that cannot be read leads nowhere: `read` takes neither it nor anything beneath it.
std::optional<std::string> GitRevision::link_target(const std::string& path) const {
  const auto entry = entries_.find(path);
  if (entry == entries_.end() || entry->second.mode != link_mode) return std::nullopt;
  auto target = content_of(entry->second, {PATH_MAX});
  return target ? std::optional(std::move(*target)) : std::nullopt;
}

Result<std::string> GitRevision::read(const std::string& path, const WantedFile& wanted) const {
  const auto entry = entries_.find(path);
  if (entry == entries_.end() || !entry->second.mode.starts_with(file_mode_start))
    return Failure(Error{fmt::format("{} is not a file in that commit", wanted.path), ENOENT});
  return within(wanted.path, content_of(entry->second, wanted.limit));
}

}  // namespace policyc::compiler
