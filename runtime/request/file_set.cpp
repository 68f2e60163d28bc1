#include "runtime/request/file_set.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <ctime>
#include <ranges>
#include <set>
#include <utility>

#include "runtime/base/path.h"
#include "runtime/base/progress.h"
#include "runtime/base/text.h"

namespace policyc {
namespace {

constexpr std::size_t most_folders_named = 3;
// Tools fill these, at any depth. Other files are counted under their folder at the top.
constexpr auto generated_folders =
    std::to_array<std::string_view>({"node_modules", ".venv", "venv", "target", "build"});

// Empty for a file at the top.
std::string_view counted_folder(std::string_view name) {
  for (std::size_t start = 0, end = 0; (end = name.find('/', start)) != name.npos;
       start = end + 1) {
    if (std::ranges::count(generated_folders, name.substr(start, end - start)) > 0)
      return name.substr(0, end);
  }
  return name.contains('/') ? name.substr(0, name.find('/')) : "";
}

// JSON holds whole numbers only up to `largest_quantity`, which is 285 million years.
FileTime listed_time(const timespec& time) {
  constexpr auto farthest = static_cast<std::int64_t>(largest_quantity) - 1;
  return {std::clamp<std::int64_t>(time.tv_sec, -farthest, farthest), time.tv_nsec};
}

Size listed_size(const FoundFile& found) {
  return {S_ISREG(found.status.st_mode) ? static_cast<std::uint64_t>(found.status.st_size) : 0};
}

Result<> check_inline_name(const std::string& name, const NameFilter& names) {
  if (name.size() > listed_name_limit || !is_normal_relative(name) || printable(name) != name) {
    return fail(
        "`{}` is not a file name: use a relative path of at most {} bytes, with no `.`, `..` or "
        "control character",
        printable(shortened(name, 200)), listed_name_limit);
  }
  if (split(name, '/').size() > inline_depth_limit)
    return fail("{} is more than {} folders deep", name, inline_depth_limit);
  if (!names.matches(name))
    return fail("{} does not match the policy's `files`, {}", name, join(names.files, " or "));
  if (names.excludes_it_or_a_parent(name))
    return fail("{} is left out by the policy's `exclude`, {}", name, join(names.exclude, " and "));
  return {};
}

Failure name_clash(const std::string& name) {
  return proposers_mistake(fail("{} clashes with another file's name", printable(name)));
}

}  // namespace

Failure proposers_mistake(Failure failure) {
  return of_kind(ErrorKind::invalid_proposal, std::move(failure));
}

FileSet::FileSet(GatherRules rules, Fd copies)
    : rules_(std::move(rules)), copies_(std::move(copies)) {
  rules_.most_files = std::min<std::uint64_t>(rules_.most_files, listed_file_limit);
}

void FileSet::count(const std::string& name, const std::string& shown, Size size) {
  for (Amount* amount : {&total_, &by_folder_[std::string(counted_folder(name))]}) {
    ++amount->files;
    amount->bytes = std::min(amount->bytes + size.bytes, largest_quantity);
  }
  if (excess_) return;
  if (total_.bytes > rules_.size.bytes) {
    excess_ =
        of_kind(ErrorKind::too_large,
                fail("with {} it comes to {}, but the policy's `{}` is {}", shown,
                     to_string(Size{total_.bytes}), rules_.size_setting, to_string(rules_.size)))
            .error();
  } else if (total_.files > rules_.most_files) {
    excess_ = proposers_mistake(fail("{} is one too many: the `count` can be at most {}", shown,
                                     rules_.most_files))
                  .error();
  }
}

void FileSet::count_beyond_bounds(const FoundFile& found) {
  count(found.name, found.shown, listed_size(found));
}

Failure FileSet::excess_with_advice(Error excess) const {
  const bool is_by_size = excess.kind == ErrorKind::too_large;
  std::vector<std::pair<std::string, Amount>> folders(by_folder_.begin(), by_folder_.end());
  std::erase_if(folders, [](const auto& folder) { return folder.first.empty(); });
  if (folders.empty()) return Failure(std::move(excess));
  std::ranges::stable_sort(folders, std::greater{}, [&](const auto& folder) {
    return is_by_size ? folder.second.bytes : folder.second.files;
  });
  std::vector<std::string> named;
  for (const auto& [name, amount] : folders | std::views::take(most_folders_named)) {
    named.push_back(fmt::format("{} ({}, {})", printable(shortened(name, 200)),
                                count_of(amount.files, "file"), to_string(Size{amount.bytes})));
  }
  excess.message += ". The biggest folders are " + join(named, ", ");
  if (!rules_.is_input) return with_advice(Failure(std::move(excess)), "give a smaller folder");
  return with_remedy(
      Failure(std::move(excess)),
      fmt::format("raise the input's `{}`, or add `exclude = \"{}\"`{} to it",
                  is_by_size ? "size" : "count", printable(shortened(folders.front().first, 200)),
                  rules_.gitignore ? "" : " or `gitignore = true`"));
}

// Null if its content is not wanted: an inline file lies over it, or the set is overfull.
Result<ListedFile*> FileSet::claim(const FoundFile& found) {
  const bool is_folder = S_ISDIR(found.status.st_mode);
  const bool is_executable = S_ISREG(found.status.st_mode) && (found.status.st_mode & S_IXUSR) != 0;
  const std::optional time = listed_time(found.status.st_mtim);
  if (found.name.size() > listed_name_limit) {
    return proposers_mistake(fail("the name of {} is longer than {} bytes",
                                  shortened(found.shown, 200), listed_name_limit));
  }
  const auto [place, is_new] = members_.try_emplace(found.name);
  Member& member = place->second;
  if (is_new) {
    member = {{.name = found.name,
               .size = listed_size(found),
               .executable = is_executable,
               .is_folder = is_folder,
               .modified = time},
              found.shown};
    if (!is_folder) count(found.name, found.shown, member.file.size);
    return excess_ ? nullptr : &member.file;
  }
  if (member.file.is_folder == is_folder &&
      (is_folder || (member.is_inline && !std::exchange(member.has_replaced, true)))) {
    member.file.modified = std::max(member.file.modified, time);
    if (member.inherits_execute_bit) member.file.executable = is_executable;
    return nullptr;
  }
  if (!member.is_inline) {
    return proposers_mistake(fail("{} and {} would both be called {} in the job; rename one",
                                  member.shown, found.shown, printable(found.name)));
  }
  if (!member.file.is_folder || !S_ISLNK(found.status.st_mode)) return name_clash(found.name);
  return proposers_mistake(fail("{} lies beneath the link {}; give the name that the link leads to",
                                member.shown, found.shown));
}

Result<Fd> FileSet::create_copy(const std::string& name) {
  if (!copies_) return Fd();
  auto file = make_folders_beneath(copies_.get(), parent_path(name), 0700);
  if (file) file = open_beneath(file->get(), base_name(name), O_WRONLY | O_CREAT | O_EXCL, 0600);
  if (!file && file.error().system_code == ENAMETOOLONG)
    return proposers_mistake(fail("a part of the name {} is too long", printable(name)));
  return file;
}

Result<> FileSet::add_inline_folders(const std::string& name) {
  for (std::string folder = parent_path(name); folder != "."; folder = parent_path(folder)) {
    const auto [place, is_new] =
        members_.try_emplace(folder, Member{{.name = folder, .is_folder = true}, name, true});
    if (!place->second.file.is_folder) return name_clash(name);
    // Two bytes of a name make a folder, which takes a block of the disk that no `size` counts.
    if (is_new && ++inline_folders_ > inline_folder_limit) {
      return of_kind(ErrorKind::too_large,
                     fail("the files' names make more than {} folders", inline_folder_limit));
    }
  }
  return {};
}

Result<> FileSet::list_inline(const std::string& name, const Measured& content,
                              std::optional<bool> executable) {
  if (const auto checked = check_inline_name(name, rules_.names); !checked)
    return proposers_mistake(Failure(checked.error()));
  if (members_.contains(name)) return name_clash(name);
  TRY(add_inline_folders(name));
  count(name, name, content.size);
  if (excess_) return Failure(*excess_);
  members_[name] = {.file = {name, content.size, executable.value_or(false), content.digest},
                    .shown = name,
                    .is_inline = true,
                    .inherits_execute_bit = !executable.has_value()};
  return {};
}

Result<> FileSet::add_inline(const std::string& name, std::string_view bytes,
                             std::optional<bool> executable) {
  TRY(list_inline(name, {digest_of(bytes), {bytes.size()}}, executable));
  return write_all(TRY(create_copy(name)).get(), bytes);
}

Result<> FileSet::add_stored(const std::string& name, const StoredFile& file,
                             std::optional<bool> executable) {
  TRY(list_inline(name, file.content, executable));
  // This makes its folders, and judges its name.
  TRY(create_copy(name));
  if (unlinkat(copies_.get(), name.c_str(), 0) == 0 &&
      linkat(AT_FDCWD, descriptor_path(file.file.get()).c_str(), copies_.get(), name.c_str(),
             AT_SYMLINK_FOLLOW) == 0)
    return {};
  return fail_errno("cannot keep {}", printable(name));
}

Result<> FileSet::add_folder(const FoundFile& found) {
  TRY(claim(found));
  return {};
}

Result<> FileSet::add_link(const FoundFile& found, std::string target) {
  if (ListedFile* link = TRY(claim(found))) link->link_target = std::move(target);
  return {};
}

Result<> FileSet::add_content(const FoundFile& found, std::string_view content,
                              const Digest& digest) {
  ListedFile* file = TRY(claim(found));
  if (file == nullptr) return {};
  file->digest = digest;
  note_progress(file->size);
  if (pack_ && file->size <= largest_packed_file) return pack_->add(digest, content);
  return copies_ ? write_all(TRY(create_copy(found.name)).get(), content) : Result<>();
}

Result<> FileSet::add_file(const FoundFile& found, int source) {
  ListedFile* file = TRY(claim(found));
  if (file == nullptr) return {};
  const Fd copy = TRY(create_copy(found.name));
  const Measured measured =
      TRY(within(found.shown, measure_file(source, {file->size.bytes + 1}, copy.get())));
  if (measured.size != file->size)
    return proposers_mistake(fail("{} changed while it was being read", found.shown));
  file->digest = measured.digest;
  return {};
}

Result<> FileSet::remove_file(const std::string& name) {
  const auto member = members_.find(name);
  if (excess_ || member == members_.end() || member->second.is_inline) return {};
  members_.erase(member);
  if (!copies_ || unlinkat(copies_.get(), name.c_str(), 0) == 0) return {};
  // What no list names stays unread in the pack.
  if (pack_ && errno == ENOENT) return {};
  return fail_errno("cannot leave out {}", printable(name));
}

// Later than all that they lie over, so that `make` takes them for changed. The kernel stamps the
// job's own files by the coarse clock.
FileTime FileSet::time_for_inline_files() const {
  timespec now{};
  clock_gettime(CLOCK_REALTIME_COARSE, &now);
  FileTime time = listed_time(now);
  for (const auto& [name, member] : members_) {
    const std::optional<FileTime>& own = member.file.modified;
    if (!own || *own < time) continue;
    constexpr std::int64_t last_nanosecond = 999'999'999;
    time = own->nanoseconds < last_nanosecond ? FileTime{own->seconds, own->nanoseconds + 1}
                                              : FileTime{own->seconds + 1, 0};
  }
  return time;
}

Result<std::optional<std::string>> FileSet::finish_pack() {
  return pack_ ? pack_->finish() : std::nullopt;
}

Result<FileList> FileSet::finish() {
  if (excess_) return excess_with_advice(*excess_);
  const FileTime inline_time = time_for_inline_files();
  FileList files;
  std::set<std::string> filled_folders{"."};
  // Backwards, so that a folder comes after all that it holds.
  for (auto& [name, member] : members_ | std::views::reverse) {
    ListedFile& file = member.file;
    if (file.is_folder && !filled_folders.contains(name) && !rules_.names.takes_empty_folder(name))
      continue;
    if (!file.modified || (member.is_inline && !file.is_folder)) file.modified = inline_time;
    filled_folders.insert(parent_path(name));
    files.push_back(std::move(file));
  }
  std::ranges::reverse(files);
  return files;
}

}  // namespace policyc
