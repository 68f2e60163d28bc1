#include "compiler/driver/git_revision.h"

#include <cerrno>
#include <climits>

#include "runtime/base/path.h"
#include "runtime/base/process.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

constexpr Size listing_limit = mebibytes(512);
constexpr Size prefetch_limit = mebibytes(64);
constexpr std::string_view folder_mode = "040000";
constexpr std::string_view link_mode = "120000";
constexpr std::string_view file_mode_start = "100";

Result<std::string> git(const std::string& folder, std::vector<std::string> words, Size limit,
                        std::string_view input = "") {
  words.insert(words.begin(),
               {"git", "--git-dir=.git", "--no-replace-objects", "--literal-pathspecs"});
  return capture_program(words, input, seconds(120), folder, limit);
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
  const std::string listing =
      TRY(within("the files of `" + reference + "`",
                 git(repository,
                     {"ls-tree", "-r", "-t", "-l", "-z", "--full-tree", std::string(trim(*commit))},
                     listing_limit)));
  GitRevision revision;
  revision.top_ = repository;
  revision.commit_ = trim(*commit);
  // Each entry is "MODE TYPE OBJECT   SIZE", a tab, and the path.
  for (const std::string_view line : split(listing, '\0')) {
    const std::size_t tab = line.find('\t');
    if (tab == std::string_view::npos) continue;
    const auto words = split(line.substr(0, tab), ' ');
    revision.entries_[join_path(repository, line.substr(tab + 1))] = {
        std::string(words.at(0)),
        std::string(words.at(2)),
        {parse_unsigned(words.back()).value_or(0)}};
  }
  return revision;
}

bool GitRevision::has(const std::string& path) const {
  return path == top_ || entries_.contains(path);
}

bool GitRevision::has_folder(const std::string& path) const {
  const auto entry = entries_.find(path);
  return path == top_ || (entry != entries_.end() && entry->second.mode == folder_mode);
}

std::vector<std::string> GitRevision::policies_within(const std::string& path) const {
  std::vector<std::string> found;
  for (auto entry = entries_.lower_bound(path);
       entry != entries_.end() && entry->first.starts_with(path); ++entry) {
    const std::string& name = entry->first;
    if (name.ends_with(".policy") && is_within(name, path) && entry->second.mode != folder_mode)
      found.push_back(name);
  }
  return found;
}

// Whatever goes wrong here goes wrong again, and is reported, when the file is read.
void GitRevision::prefetch(const std::vector<std::string>& paths) const {
  std::string wanted;
  Size total;
  for (const std::string& path : paths) {
    const Entry& entry = entries_.at(path);
    if (total.bytes + entry.size.bytes > prefetch_limit.bytes) continue;
    total.bytes += entry.size.bytes;
    wanted += entry.object + "\n";
  }
  const std::string batch = git(top_, {"cat-file", "--batch"}, listing_limit, wanted).value_or("");
  const std::scoped_lock lock(contents_->mutex);
  // Each object is "OBJECT TYPE SIZE", a line end, its bytes, and another line end.
  for (std::string_view rest = batch; rest.contains('\n');) {
    const auto words = split(rest.substr(0, rest.find('\n')), ' ');
    rest.remove_prefix(rest.find('\n') + 1);
    const auto size = parse_unsigned(words.back());
    if (words.size() != 3 || !size || *size >= rest.size()) continue;
    contents_->by_object.emplace(words.front(), rest.substr(0, *size));
    rest.remove_prefix(*size + 1);
  }
}

bool GitRevision::leaves_alone_since(const std::string& earlier,
                                     const std::vector<std::string>& paths) const {
  if (earlier == commit_) return true;
  if (!is_lower_hex(earlier, commit_.size()) ||
      !git(top_, {"merge-base", "--is-ancestor", earlier, commit_}, kibibytes(64))) {
    return false;
  }
  std::vector<std::string> words{"rev-list",      "--full-history",         "--no-merges",
                                 "--max-count=1", earlier + ".." + commit_, "--"};
  for (const std::string& path : paths) words.push_back(relative_path(top_, path));
  return git(top_, std::move(words), kibibytes(64)) == "";
}

Result<> GitRevision::check_unconverted(const std::set<std::string>& paths) const {
  std::string names;
  for (const std::string& path : paths) {
    if (is_within(path, top_)) names += relative_path(top_, path) + '\0';
  }
  const std::string listing =
      TRY(git(top_, {"check-attr", "-z", "--stdin", "ident", "filter", "working-tree-encoding"},
              listing_limit, names));
  // Each answer is a path, an attribute and its value.
  const auto words = split(listing, '\0');
  for (std::size_t first = 0; first + 2 < words.size(); first += 3) {
    if (words[first + 2] == "unspecified" || words[first + 2] == "unset") continue;
    return fail(
        "git may rewrite {0} by its attribute `{1}`, so it cannot be compared with a revision; "
        "give it `-{1}` in .gitattributes",
        words[first], words[first + 1]);
  }
  return {};
}

Result<std::string> GitRevision::content_of(const Entry& entry, Size limit) const {
  const std::scoped_lock lock(contents_->mutex);
  const auto known = contents_->by_object.find(entry.object);
  if (known != contents_->by_object.end() && known->second.size() <= limit.bytes)
    return known->second;
  std::string content = TRY(git(top_, {"cat-file", "blob", entry.object}, limit));
  return contents_->by_object[entry.object] = std::move(content);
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
