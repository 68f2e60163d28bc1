#include "runtime/images/store.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>

#include "runtime/base/json_fields.h"
#include "runtime/base/progress.h"
#include "runtime/base/text.h"
#include "runtime/format/guest.h"
#include "runtime/images/record.h"
#include "runtime/images/survey.h"

namespace policyc {

struct ImageNameFile {
  std::int64_t format = image_store_format;
  ImageNames names;
};

void describe(auto& field, ImageNameFile& file) {
  field("format", file.format);
  field("names", file.names);
}

namespace {

Failure not_stored(std::string_view image) {
  return fail("the image {} is not in the store; see `policyrun image list`", image);
}

Result<Fd> lock_image(const std::string& path) {
  while (true) {
    auto folder = open_file(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
    if (!folder) return folder;
    struct stat held{};
    if (TEMP_FAILURE_RETRY(flock(folder->get(), LOCK_SH)) != 0 ||
        fstat(folder->get(), &held) != 0) {
      return fail_errno("cannot lock {}", path);
    }
    // It may have been removed or replaced while we waited.
    struct stat named{};
    if (lstat(path.c_str(), &named) == 0 && named.st_ino == held.st_ino) return folder;
  }
}

Result<std::string> read_list(const OpenImage& image, const std::string& name,
                              const Digest& digest) {
  std::string list = TRY(read_stored_file(image.lock.get(), name, image_contents_limit));
  if (digest_of(list) != digest) return fail("its list of {} is damaged", name);
  return list;
}

Result<> rehash(OpenImage& image, const ImageRecord& record, const std::string& stamps) {
  const Progress progress("checking the image");
  const std::string recorded = TRY(read_list(image, "contents", record.contents));
  Survey survey = TRY(survey_tree(image.root.get()));
  TRY(compare_contents(recorded, survey.contents));
  // `make` and Python act on a file's time. A plain copy of the home loses the times, so they are
  // set back rather than refused.
  if (record.times) {
    const std::string times = TRY(read_list(image, "times", *record.times));
    image.restored_times = TRY(restore_times(image.root.get(), survey, times));
  }
  if (image.restored_times > 0) {
    survey = TRY(survey_tree(image.root.get()));  // the stamps have moved
    TRY(compare_contents(recorded, survey.contents));
    if (digest_of(times_text(survey)) != record.times)
      return fail("its files do not keep their modification times");
  }
  // Without fresh stamps, as on a full disk, the next job only has to hash again.
  std::ignore = replace_file(stamps, stamps_text(record.contents, std::move(survey.stamps)));
  return {};
}

Result<> check_image(OpenImage& image, const std::string& path, const Digest& digest,
                     std::optional<StampCheck> check) {
  const ImageRecord record = TRY(read_image_record(image.lock.get()));
  if (record.digest != digest) return fail("its record is that of {}", to_string(record.digest));
  if (record.platform != host_platform) return fail("it was unpacked for {}", record.platform);
  image.root = TRY(open_beneath(image.lock.get(), "root", O_PATH | O_DIRECTORY));
  image.contents = record.contents;
  image.times = record.times;
  if (check && stamps_hold(image.lock.get(), image.root.get(), record.contents, *check)) return {};
  auto result = rehash(image, record, path + "/stamps");
  // No later job may pass on a luckier sample.
  if (!result) unlinkat(image.lock.get(), "stamps", 0);
  return result;
}

Result<OpenImage> open_checked(const Home& home, const Digest& digest,
                               std::optional<StampCheck> check) {
  auto image = open_stored_tree(home.image(digest), digest, check);
  if (image) return image;
  if (image.error().system_code == ENOENT) return not_stored(to_string(digest));
  return fail("the stored image {} has changed: {}; import it again", to_string(digest),
              image.error().message);
}

}  // namespace

Digest digest_of_tree(const Digest& contents, const Digest& times) {
  return digest_of(contents.hex() + times.hex());
}

Result<OpenImage> open_stored_tree(const std::string& path, const Digest& digest,
                                   std::optional<StampCheck> check) {
  Fd lock = TRY(lock_image(path));
  OpenImage image{.root = {}, .path = path + "/root", .lock = std::move(lock)};
  if (const auto checked = check_image(image, path, digest, check); !checked)
    return fail("{}", checked.error().message);
  return image;
}

Result<ImageNames> read_image_names(const Home& home) {
  const std::string path = home.image_names();
  if (!path_exists(path)) return ImageNames();
  const Json json = TRY(within(path, parse_json(TRY(read_file(path, mebibytes(16))))));
  TRY(within(path, check_format(json, image_store_format)));
  return TRY(within(path, decode<ImageNameFile>(json))).names;
}

Result<> write_image_names(const Home& home, const ImageNames& names) {
  return replace_file_durably(home.image_names(),
                              pretty_json(encode(ImageNameFile{.names = names})), 0644);
}

Result<Digest> resolve_image(const Home& home, std::string_view name_or_digest) {
  Digest digest;
  if (name_or_digest.starts_with("sha256:")) {
    digest = TRY(parse_digest(name_or_digest));
  } else {
    const ImageNames names = TRY(read_image_names(home));
    const auto named = names.find(std::string(name_or_digest));
    if (named == names.end()) return not_stored("`" + shortened(name_or_digest, 200) + "`");
    digest = named->second;
  }
  if (!path_exists(home.image(digest))) return not_stored(to_string(digest));
  return digest;
}

Result<std::optional<Digest>> latest_guest(const Home& home) {
  const ImageNames names = TRY(read_image_names(home));
  const auto named = names.find(guest_image_name);
  return named == names.end() ? std::nullopt : std::optional(named->second);
}

Result<OpenImage> open_image(const Home& home, const Digest& digest) {
  return open_checked(home, digest, StampCheck::recent);
}

Result<std::size_t> verify_image(const Home& home, const Digest& digest) {
  return TRY(open_checked(home, digest, std::nullopt)).restored_times;
}

}  // namespace policyc
