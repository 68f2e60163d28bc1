#include "compiler/testing/golden.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <set>

#include "compiler/sample/sample_job.h"
#include "compiler/syntax/parse.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/base/walk.h"
#include "runtime/rules/patterns/pattern.h"

namespace policyc::compiler {
namespace {

constexpr Size golden_file_limit = mebibytes(256);
constexpr std::size_t difference_limit = 20;

class FileFolder {
 public:
  static Result<FileFolder> open(const std::string& path, const std::string& shown) {
    FileFolder folder;
    auto top = open_file(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
    if (!top && top.error().system_code == ENOENT) return folder;
    folder.top_ = TRY(within(shown, std::move(top)));
    for (const FolderEntry& entry : TRY(within(shown, list_tree(folder.top_.get())))) {
      if (!S_ISREG(entry.mode)) return fail("{}/{} is not a regular file", shown, entry.path);
      folder.names_.insert(entry.path);
    }
    return folder;
  }

  [[nodiscard]] const std::set<std::string>& names() const { return names_; }
  [[nodiscard]] Result<std::string> read(const std::string& name) const {
    const Fd file = TRY(open_beneath(top_.get(), name, O_RDONLY | O_NONBLOCK));
    return within(name, read_all(file.get(), golden_file_limit));
  }

 private:
  Fd top_;
  std::set<std::string> names_;
};

bool has_dot_part(const std::string& name) { return ("/" + name).contains("/."); }

std::string difference_of(const std::string& name, const std::string& wanted,
                          const std::string& found) {
  if (with_plain_line_ends(wanted) == with_plain_line_ends(found)) {
    return "differs only in line ends or a byte-order mark; if git converts them, mark the folder "
           "`-text` in .gitattributes";
  }
  if (wanted.contains('\0') || found.contains('\0') || has_dot_part(name))
    return fmt::format("differs: expected {}, got {}", count_of(wanted.size(), "byte"),
                       found.size());
  const auto wanted_lines = split(wanted, '\n');
  const auto found_lines = split(found, '\n');
  const auto [one, other] = std::ranges::mismatch(wanted_lines, found_lines);
  if (one == wanted_lines.end() || other == found_lines.end())
    return fmt::format("is {} than expected", one == wanted_lines.end() ? "longer" : "shorter");
  constexpr std::size_t context = 60;
  const auto column =
      static_cast<std::size_t>(std::ranges::mismatch(*one, *other).in1 - one->begin());
  const auto excerpt = [&](std::string_view line) {
    const std::size_t start = column - std::min(column, context);
    return (start > 0 ? "…" : "") + shortened(line.substr(start), 2 * context);
  };
  return fmt::format("differs at line {}: expected `{}`, got `{}`", one - wanted_lines.begin() + 1,
                     excerpt(*one), excerpt(*other));
}

bool may_be_export(const std::string& name, const std::vector<OutputBlock>& outputs) {
  const auto matches = [&](const std::string& pattern) { return pattern_matches(pattern, name); };
  return !name.ends_with(".policy") && !has_dot_part(name) &&
         std::ranges::any_of(outputs, [&](const OutputBlock& output) {
           return std::ranges::any_of(output.paths.value, matches);
         });
}

Result<> write_beneath(const std::string& folder, const std::string& name, std::string_view bytes) {
  const std::string path = join_path(folder, name);
  TRY(make_folders(parent_path(path), 0777));
  return replace_file(path, bytes);
}

// Gives the folder that holds them now.
Result<std::string> move_aside(const GoldenFolder& golden, const FileFolder& expected,
                               const std::vector<std::string>& names) {
  std::string keep = TRY(make_temporary_folder("golden"));
  for (const std::string& name : names) {
    TRY(write_beneath(keep, name, TRY(expected.read(name))));
    std::string path = join_path(golden.path, name);
    if (unlink(path.c_str()) != 0) return fail_errno("cannot remove {}", path);
    // A file may take the place of a folder that is now empty.
    for (path = parent_path(path); path != golden.path && rmdir(path.c_str()) == 0;)
      path = parent_path(path);
  }
  return keep;
}

}  // namespace

Result<std::vector<std::string>> compare_golden(const GoldenFolder& golden,
                                                const std::string& exports) {
  const FileFolder expected = TRY(FileFolder::open(golden.path, golden.shown));
  const FileFolder found = TRY(FileFolder::open(exports, "the exports"));
  std::set<std::string> names = expected.names();
  names.insert(found.names().begin(), found.names().end());
  std::vector<std::string> differences;
  for (const std::string& name : names) {
    std::string what = "is exported, and not in the folder";
    if (!found.names().contains(name)) {
      what = "is not exported";
    } else if (expected.names().contains(name)) {
      const std::string wanted = TRY(expected.read(name));
      const std::string bytes = TRY(found.read(name));
      if (wanted == bytes) continue;
      what = difference_of(name, wanted, bytes);
    }
    differences.push_back(printable(fmt::format("{} {}", name, what)));
  }
  if (const std::size_t count = differences.size(); count > difference_limit) {
    differences.resize(difference_limit);
    differences.push_back(fmt::format("and {} more", count - difference_limit));
  }
  return differences;
}

Result<std::vector<std::string>> update_golden(const GoldenFolder& golden,
                                               const std::string& exports,
                                               const std::vector<OutputBlock>& outputs) {
  const FileFolder expected = TRY(FileFolder::open(golden.path, golden.shown));
  const FileFolder found = TRY(FileFolder::open(exports, "the exports"));
  std::vector<std::string> stale;
  for (const std::string& name : expected.names()) {
    if (!may_be_export(name, outputs)) {
      return fail(
          "{} holds {}, which is no export of this policy, so nothing was written; remove "
          "it, or name a folder of the test's own",
          golden.shown, name);
    }
    if (!found.names().contains(name) || TRY(found.read(name)) != TRY(expected.read(name)))
      stale.push_back(name);
  }
  for (const std::string& name : found.names()) {
    if (!may_be_export(name, outputs))
      return fail("the job exports {}, and `--update` writes no policy and no dot-file", name);
  }
  std::vector<std::string> notes;
  if (!stale.empty()) {
    const std::string keep = TRY(move_aside(golden, expected, stale));
    notes.push_back(
        printable(fmt::format("moved {} to {}", count_of(stale.size(), "earlier file"), keep)));
  }
  for (const std::string& name : found.names()) {
    const std::string bytes = TRY(found.read(name));
    if (expected.names().contains(name) && !std::ranges::binary_search(stale, name)) continue;
    TRY(write_beneath(golden.path, name, bytes));
    notes.push_back(printable(fmt::format("wrote {}/{}", golden.shown, name)));
  }
  return notes;
}

}  // namespace policyc::compiler
