#include "runtime/images/changes/changes.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstdio>

#include "runtime/images/record.h"
#include "runtime/images/store.h"
#include "runtime/images/survey.h"
#include "runtime/images/changes/draft.h"
#include "runtime/images/changes/unpacker_run.h"
#include "runtime/base/progress.h"

namespace policyc {
namespace {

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

Result<> retire(const std::string& home, const Digest& digest, const Draft& draft) {
  const std::string path = image_path(home, digest);
  const Fd folder = TRY(open_file(path, O_RDONLY | O_DIRECTORY));
  if (flock(folder.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return fail_errno("cannot lock {}", path);
    return fail("the image {} is in use; see `policyrun jobs`", to_string(digest));
  }
  return move_folder(path, draft.path() + "/retired");
}

// A sound copy stays, as jobs may be running on it. A damaged one is replaced.
Result<> publish(const std::string& home, const ImageRecord& record, const Draft& draft) {
  const std::string path = image_path(home, record.digest);
  if (const auto folder = open_file(path, O_PATH | O_DIRECTORY)) {
    if (verify_image(home, record.digest)) {
      if (TRY(read_image_record(folder->get())).contents == record.contents) return {};
      return fail("the store has other files under the digest {}; remove that image first",
                  to_string(record.digest));
    }
    TRY(retire(home, record.digest, draft));
  }
  TRY(move_folder(draft.path() + "/image", path));
  return sync_path(image_store_path(home));
}

}  // namespace

Result<Digest> import_image(const std::string& home, const ImportOptions& options) {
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

Result<> remove_image(const std::string& home, const Digest& digest) {
  const Draft draft = TRY(Draft::create(home));
  const Fd store = TRY(lock_image_store(home));
  ImageNames names = TRY(read_image_names(home));
  TRY(retire(home, digest, draft));
  std::erase_if(names, [&](const auto& named) { return named.second == digest; });
  return write_image_names(home, names);
}

Result<std::vector<Digest>> stored_images(const std::string& home) {
  std::vector<Digest> digests;
  if (!path_exists(image_store_path(home))) return digests;
  for (const std::string& name : TRY(list_folder(image_store_path(home)))) {
    if (const auto digest = parse_digest("sha256:" + name)) digests.push_back(*digest);
  }
  return digests;
}

}  // namespace policyc
