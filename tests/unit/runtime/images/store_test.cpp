#include "runtime/images/store.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "runtime/images/record.h"
#include "runtime/images/survey.h"
#include "tests/unit/support.h"

namespace policyc {
namespace {

// As a copied home has it: with no stamps yet.
struct StoredImage {
  explicit StoredImage(int files) {
    folder = home.image(digest);
    const mode_t mask = umask(022);
    REQUIRE(make_folders(folder + "/root/usr/lib/deep", 0755));
    REQUIRE(replace_file(folder + "/root/usr/lib/deep/libc.so.6", "a"));
    for (int i = 0; i < files; ++i) {
      REQUIRE(replace_file(fmt::format("{}/root/usr/lib/{:04}", folder, i), "a"));
    }
    umask(mask);
    const auto survey = survey_tree(open_file(folder + "/root", O_PATH).value().get());
    REQUIRE(survey);
    REQUIRE(replace_file(folder + "/contents", survey->contents));
    REQUIRE(replace_file(folder + "/record.json",
                         record_text({.digest = digest,
                                      .platform = std::string(host_platform),
                                      .contents = digest_of(survey->contents)})));
    REQUIRE(open_image(home, digest));
    usleep(20'000);  // past the clock tick of the stamps
  }
  StoredImage(const StoredImage&) = delete;
  StoredImage& operator=(const StoredImage&) = delete;

  void overwrite(const std::string& path, std::string_view bytes) const {
    REQUIRE(write_existing(AT_FDCWD, folder + "/root" + path, bytes));
  }
  [[nodiscard]] bool is_refused_for(const std::string& cause) const {
    const auto image = open_image(home, digest);
    return !image && image.error().message.contains(cause) &&
           image.error().message.contains(to_string(digest));
  }

  TemporaryFolder scratch;
  Home home{scratch.path()};
  Digest digest = digest_of("image");
  std::string folder;
};

TEST_CASE("any change to a small image shows at once") {
  const StoredImage image(20);
  image.overwrite("/usr/lib/0019", "b");
  CHECK(image.is_refused_for("/usr/lib/0019 differs"));
}

TEST_CASE("the same bytes written again are no change") {
  const StoredImage image(20);
  image.overwrite("/usr/lib/0019", "a");
  CHECK(open_image(image.home, image.digest));
}

TEST_CASE("a large image's libc is always checked") {
  const StoredImage image(1000);
  image.overwrite("/usr/lib/deep/libc.so.6", "b");
  CHECK(image.is_refused_for("libc.so.6 differs"));
}

TEST_CASE("an old walk is repeated, and what it finds is not forgotten") {
  const StoredImage image(1000);
  image.overwrite("/usr/lib/0999", "b");
  const std::array<timespec, 2> old{{{0, UTIME_OMIT}, {time(nullptr) - 61, 0}}};
  REQUIRE(utimensat(AT_FDCWD, (image.folder + "/stamps").c_str(), old.data(), 0) == 0);
  for (int i = 0; i < 3; ++i) CHECK(image.is_refused_for("/usr/lib/0999 differs"));
}

TEST_CASE("an open image is locked") {
  const StoredImage image(0);
  const Fd folder = open_file(image.folder, O_RDONLY).value();
  {
    const auto opened = open_image(image.home, image.digest);
    CHECK(flock(folder.get(), LOCK_EX | LOCK_NB) != 0);
  }
  CHECK(flock(folder.get(), LOCK_EX | LOCK_NB) == 0);
}

}  // namespace
}  // namespace policyc
