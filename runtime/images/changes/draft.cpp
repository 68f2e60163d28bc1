#include "runtime/images/changes/draft.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <array>
#include <csignal>
#include <cstdlib>

#include "runtime/base/libexec.h"
#include "runtime/base/path.h"
#include "runtime/base/process.h"
#include "runtime/base/progress.h"
#include "runtime/images/store.h"
#include "runtime/images/survey.h"

namespace policyc {
namespace {

constexpr useconds_t longest_clock_tick = 10'000;

Result<Fd> lock_folder(const std::string& path, int how) {
  Fd folder = TRY(open_file(path, O_RDONLY | O_DIRECTORY));
  if (TEMP_FAILURE_RETRY(flock(folder.get(), how)) != 0) return fail_errno("cannot lock {}", path);
  return folder;
}

Result<> move_folder(const std::string& from, const std::string& to) {
  if (std::rename(from.c_str(), to.c_str()) == 0) return {};
  return fail_errno("cannot move {} to {}", from, to);
}

}  // namespace

Result<Fd> lock_store(const std::string& store) {
  TRY(make_folders(store, 0755));
  return lock_folder(store, LOCK_EX);
}

Result<std::vector<Digest>> stored_trees(const std::string& store) {
  std::vector<Digest> digests;
  if (!path_exists(store)) return digests;
  for (const std::string& name : TRY(list_folder(store))) {
    if (const auto digest = parse_digest("sha256:" + name)) digests.push_back(*digest);
  }
  return digests;
}

Result<Draft> Draft::create(const std::string& store) {
  const Fd lock = TRY(lock_store(store));
  const std::string drafts = store + "/drafts";
  TRY(make_folders(drafts, 0700));
  for (const std::string& name : TRY(list_folder(drafts))) {
    const std::string path = join_path(drafts, name);
    if (lock_folder(path, LOCK_EX | LOCK_NB)) TRY(remove_tree(path));
  }
  std::string path = drafts + "/XXXXXX";
  // The chmod clears an inherited set-group-id bit, which every folder beneath would get too.
  if (mkdtemp(path.data()) == nullptr || chmod(path.c_str(), 0700) != 0) {
    return fail_errno("cannot make a folder in {}", drafts);
  }
  return Draft(path, TRY(lock_folder(path, LOCK_EX)));
}

Draft::~Draft() {
  if (lock_) std::ignore = remove_tree(path_);
}

Result<std::string> Draft::unpack(int source, std::vector<std::string> arguments) const {
  const std::string program = TRY(find_helper_program("unpacker"));
  arguments.insert(arguments.begin(), program);
  const char* terminal = std::getenv("TERM");
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return fail_errno("cannot make a pipe");
  const Fd answer(ends[0]);
  Fd output(ends[1]);
  const ChildProcess unpacker = TRY(
      start_process({.command = std::move(arguments),
                     .environment = std::vector{fmt::format("TERM={}", terminal ? terminal : "")},
                     .folder = path_,
                     .input = source,
                     .output = output.get(),
                     .closes_other_descriptors = true,
                     .parent_death_signal = SIGKILL}));
  output.reset();
  auto read = read_all(answer.get(), kibibytes(4));
  if (!read) std::ignore = send_signal(unpacker.pidfd(), SIGKILL);
  const ExitStatus status = TRY(unpacker.wait());
  std::string said = TRY(within("the unpacker's answer", std::move(read)));
  if (status.signal) return fail("the unpacker was ended by signal {}", *status.signal);
  if (status.code != 0) return fail("{}", said.empty() ? "cannot start " + program : said);
  return said;
}

Result<ImageRecord> Draft::complete(const std::optional<Digest>& digest) const {
  const Progress progress("hashing");
  const std::string folder = path_ + "/tree";
  TRY(remove_tree(path_ + "/source"));
  TRY(make_folders(folder, 0755));
  TRY(move_folder(path_ + "/root", folder + "/root"));
  const Fd root = TRY(open_file(folder + "/root", O_RDONLY | O_DIRECTORY | O_NOFOLLOW));
  // A write in the same tick as the last one would leave a stamp as it was.
  usleep(longest_clock_tick);
  Survey survey = TRY(survey_tree(root.get()));
  const std::string times = times_text(survey);
  const Digest contents = digest_of(survey.contents);
  ImageRecord record{.digest = digest.value_or(digest_of_tree(contents, digest_of(times))),
                     .platform = std::string(host_platform),
                     .imported = current_time(),
                     .size = survey.size,
                     .contents = contents,
                     .times = digest_of(times)};
  TRY(replace_file(folder + "/times", times, 0444));
  TRY(replace_file(folder + "/contents", survey.contents, 0444));
  TRY(replace_file(folder + "/stamps", stamps_text(record.contents, std::move(survey.stamps))));
  TRY(replace_file(folder + "/record.json", record_text(record), 0444));
  if (syncfs(root.get()) != 0) return fail_errno("cannot sync {}", folder);
  return record;
}

Result<> Draft::publish(const std::string& place) const {
  TRY(move_folder(path_ + "/tree", place));
  return sync_path(parent_path(place));
}

Result<bool> Draft::retire(const std::string& place) const {
  const auto folder = lock_folder(place, LOCK_EX | LOCK_NB);
  if (!folder && folder.error().system_code == EWOULDBLOCK) return false;
  if (!folder) return Failure(folder.error());
  TRY(move_folder(place, path_ + "/retired-" + base_name(place)));
  return true;
}

}  // namespace policyc
