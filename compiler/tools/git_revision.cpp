#include "compiler/tools/git_revision.h"

#include <cerrno>

#include "runtime/support/path.h"
#include "runtime/support/process.h"
#include "runtime/support/text.h"

namespace policyc {
namespace {

// Git's own search would also take HEAD, objects/ and refs/ for a repository, and a change under
// review can add those. It cannot add a `.git`.
Result<std::string> find_top(const std::string& folder) {
  for (std::string top = TRY(real_path(folder));; top = parent_path(top)) {
    if (path_exists(join_path(top, ".git"))) return top;
    if (top == "/") return fail("--base needs {} to be in a repository", folder);
  }
}

Result<std::string> git(const std::string& folder, std::vector<std::string> words,
                        std::string_view input = "", Size limit = kibibytes(64)) {
  words.insert(words.begin(), {"git", "--git-dir=.git", "--no-replace-objects"});
  auto printed = TRY(capture_program(words, input, seconds(120), folder, limit));
  if (printed.ends_with('\n')) printed.pop_back();
  return printed;
}

}  // namespace

Result<GitRevision> GitRevision::find(const std::string& folder, const std::string& reference) {
  GitRevision revision;
  revision.top_ = TRY(find_top(folder));
  const auto commit =
      git(revision.top_, {"rev-parse", "--verify", "--end-of-options", reference + "^{commit}"});
  if (!commit && commit.error().system_code != 0) return Failure(commit.error());
  if (!commit)
    return fail("the repository {} has no commit `{}`; a shallow clone may have to fetch it",
                revision.top_, reference);
  revision.commit_ = *commit;
  return revision;
}

Result<std::string> GitRevision::read(const std::string& path, Size limit) const {
  // Today's links matter only as far as the repository's top: beneath it, git follows its own.
  const std::string absolute = join_path(TRY(real_path(".")), path);
  std::size_t end = 0;
  while (end != std::string::npos && real_path(absolute.substr(0, end + 1)) != top_)
    end = absolute.find('/', end + 1);
  const std::string inside =
      end == std::string::npos ? ".." : normalise_path(absolute.substr(end + 1));
  if (is_within(inside, "..") || inside.contains('\n'))
    return fail("{} is not in the repository {}", path, top_);

  // The answer is "blob" and the content, or a line that says what else it found.
  const std::string answer =
      TRY(git(top_, {"cat-file", "--batch=%(objecttype)", "--follow-symlinks"},
              commit_ + ":" + inside + "\n", {limit.bytes + 1024}));
  if (!answer.starts_with("blob\n"))
    return Failure(Error{fmt::format("{} is not a file in that commit", path), ENOENT});
  if (answer.size() - 5 > limit.bytes) return Failure(Error{path + " is too large", EFBIG});
  return answer.substr(5);
}

}  // namespace policyc
