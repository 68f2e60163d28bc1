// An import is built in a draft folder: the confined unpacker fills it, this process surveys the
// result, and one rename makes it the stored image. A removal renames the image into a draft. So a
// job never sees half an image, and a crash leaves only a draft, which the next change clears away.
#include "runtime/images/changes/changes.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <tuple>
#include <utility>

#include "runtime/base/libexec.h"
#include "runtime/base/path.h"
#include "runtime/base/process.h"
#include "runtime/base/progress.h"
#include "runtime/images/record.h"
#include "runtime/images/store.h"
#include "runtime/images/survey.h"

namespace policyc {
namespace {

Result<Fd> lock_folder(const std::string& path, int how) {
  Fd folder = TRY(open_file(path, O_RDONLY | O_DIRECTORY));
  if (TEMP_FAILURE_RETRY(flock(folder.get(), how)) != 0) return fail_errno("cannot lock {}", path);
  return folder;
}

// Held by whoever changes the names, the images or the set of drafts. Makes the store if needed.
Result<Fd> lock_image_store(const Home& home) {
  TRY(make_folders(home.images(), 0755));
  return lock_folder(home.images(), LOCK_EX);
}

// A folder in the store for an image on its way in or out. It is locked while its owner lives.
class Draft {
 public:
  // Also clears away the drafts of processes that died. Takes the store's lock for a moment.
  static Result<Draft> create(const Home& home);
  Draft(Draft&&) = default;
  Draft& operator=(Draft&&) = delete;
  ~Draft();

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  Draft(std::string path, Fd lock) : path_(std::move(path)), lock_(std::move(lock)) {}

  std::string path_;
  Fd lock_;
};

Result<Draft> Draft::create(const Home& home) {
  const Fd store = TRY(lock_image_store(home));
  const std::string drafts = home.image_drafts();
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

struct UnpackerAnswer {
  Digest digest;
  std::string name;  // as the source gives it, unchecked
};

// Makes `root` in `draft`. It is a program of its own, so that policyrun holds no archive code.
Result<UnpackerAnswer> run_unpacker(int source, const std::string& draft,
                                    const std::string& reference, Size limit) {
  const std::string program = TRY(find_helper_program("unpacker"));
  const char* terminal = std::getenv("TERM");
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return fail_errno("cannot make a pipe");
  const Fd answer(ends[0]);
  Fd output(ends[1]);
  const ChildProcess unpacker = TRY(
      start_process({.command = {program, std::to_string(limit.bytes), reference},
                     .environment = std::vector{fmt::format("TERM={}", terminal ? terminal : "")},
                     .folder = draft,
                     .input = source,
                     .output = output.get(),
                     .closes_other_descriptors = true,
                     .parent_death_signal = SIGKILL}));
  output.reset();
  auto read = read_all(answer.get(), kibibytes(4));
  if (!read) std::ignore = send_signal(unpacker.pidfd(), SIGKILL);
  const ExitStatus status = TRY(unpacker.wait());
  const std::string said = TRY(within("the unpacker's answer", std::move(read)));
  if (status.signal) return fail("the unpacker was ended by signal {}", *status.signal);
  if (status.code != 0) return fail("{}", said.empty() ? "cannot start " + program : said);
  const std::size_t space = said.find(' ');
  return UnpackerAnswer{TRY(parse_digest(said.substr(0, space))), said.substr(space + 1)};
}

constexpr useconds_t longest_clock_tick = 10'000;

bool is_image_name(std::string_view name) {
  const auto is_plain = [](unsigned char letter) { return std::isalnum(letter) != 0; };
  const auto is_allowed = [&](char letter) {
    return is_plain(static_cast<unsigned char>(letter)) ||
           std::string_view("._-:/@+").contains(letter);
  };
  return !name.empty() && name.size() <= 255 && is_plain(static_cast<unsigned char>(name[0])) &&
         !name.starts_with("sha256:") && std::ranges::all_of(name, is_allowed);
}

Result<> move_folder(const std::string& from, const std::string& to) {
  if (std::rename(from.c_str(), to.c_str()) == 0) return {};
  return fail_errno("cannot move {} to {}", from, to);
}

// Makes `image` in the draft. The survey is our own, so the unpacker cannot store a device or a
// set-id bit even if an archive took it over.
Result<ImageRecord> complete_draft(const std::string& draft, const Digest& digest) {
  const Progress progress("hashing");
  const std::string folder = draft + "/image";
  TRY(remove_tree(draft + "/source"));
  TRY(make_folders(folder, 0755));
  TRY(move_folder(draft + "/root", folder + "/root"));
  const Fd root = TRY(open_file(folder + "/root", O_RDONLY | O_DIRECTORY | O_NOFOLLOW));
  // A write in the same tick as the unpacker's would leave a stamp as it was.
  usleep(longest_clock_tick);
  Survey survey = TRY(survey_tree(root.get()));
  const std::string times = times_text(survey);
  ImageRecord record{.digest = digest,
                     .platform = std::string(host_platform),
                     .imported = current_time(),
                     .size = survey.size,
                     .contents = digest_of(survey.contents),
                     .times = digest_of(times)};
  TRY(replace_file(folder + "/times", times, 0444));
  TRY(replace_file(folder + "/contents", survey.contents, 0444));
  TRY(replace_file(folder + "/stamps", stamps_text(record.contents, std::move(survey.stamps))));
  TRY(replace_file(folder + "/record.json", record_text(record), 0444));
  if (syncfs(root.get()) != 0) return fail_errno("cannot sync {}", folder);
  return record;
}

Result<> retire(const Home& home, const Digest& digest, const Draft& draft) {
  const std::string path = home.image(digest);
  const Fd folder = TRY(open_file(path, O_RDONLY | O_DIRECTORY));
  if (flock(folder.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return fail_errno("cannot lock {}", path);
    return fail("the image {} is in use; see `policyrun jobs`", to_string(digest));
  }
  return move_folder(path, draft.path() + "/retired");
}

// A sound copy stays, as jobs may be running on it. A damaged one is replaced.
Result<> publish(const Home& home, const ImageRecord& record, const Draft& draft) {
  const std::string path = home.image(record.digest);
  if (const auto folder = open_file(path, O_PATH | O_DIRECTORY)) {
    if (verify_image(home, record.digest)) {
      if (TRY(read_image_record(folder->get())).contents == record.contents) return {};
      return fail("the store has other files under the digest {}; remove that image first",
                  to_string(record.digest));
    }
    TRY(retire(home, record.digest, draft));
  }
  TRY(move_folder(draft.path() + "/image", path));
  return sync_path(home.images());
}

}  // namespace

Result<Digest> import_image(const Home& home, const ImportOptions& options) {
  if (options.name && !is_image_name(*options.name)) {
    return fail(
        "a name is at most 255 letters, digits and `._-:/@+`, begins with a letter or "
        "digit, and does not begin with `sha256:`");
  }
  const Fd source = TRY(open_file(options.path, O_RDONLY));
  const Draft draft = TRY(Draft::create(home));
  const UnpackerAnswer answer = TRY(within(
      options.path, run_unpacker(source.get(), draft.path(), options.reference, options.limit)));
  const ImageRecord record = TRY(complete_draft(draft.path(), answer.digest));

  const Fd store = TRY(lock_image_store(home));
  ImageNames names = TRY(read_image_names(home));
  TRY(publish(home, record, draft));
  // Every other layout calls its image `latest`.
  const bool has_own_name = is_image_name(answer.name) && answer.name.contains(':');
  if (options.name || has_own_name) {
    names[options.name.value_or(answer.name)] = record.digest;
    TRY(write_image_names(home, names));
  }
  return record.digest;
}

Result<> remove_image(const Home& home, const Digest& digest) {
  const Draft draft = TRY(Draft::create(home));
  const Fd store = TRY(lock_image_store(home));
  ImageNames names = TRY(read_image_names(home));
  TRY(retire(home, digest, draft));
  std::erase_if(names, [&](const auto& named) { return named.second == digest; });
  return write_image_names(home, names);
}

Result<std::vector<Digest>> stored_images(const Home& home) {
  std::vector<Digest> digests;
  if (!path_exists(home.images())) return digests;
  for (const std::string& name : TRY(list_folder(home.images()))) {
    if (const auto digest = parse_digest("sha256:" + name)) digests.push_back(*digest);
  }
  return digests;
}

}  // namespace policyc
