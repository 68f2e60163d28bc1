#include "runtime/gateway/cluster/parcel.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <array>

#include "runtime/base/file.h"
#include "tests/unit/support.h"

namespace policyc::gateway::cluster {
namespace {

std::string parcel_of(const std::string& folder) {
  std::string bytes;
  const auto written = write_parcel(
      open_file(folder, O_RDONLY | O_DIRECTORY).value().get(),
      [](const std::string& name) { return name != "left out"; },
      [&](std::string_view piece) {
        bytes += piece;
        return Result<>();
      });
  REQUIRE(written);
  return bytes;
}

Result<> unpack_into(const std::string& folder, std::string_view bytes,
                     std::size_t piece_length = 7) {
  REQUIRE(make_folders(folder, 0700));
  const BodySource source = [&]() -> Result<std::string_view> {
    const std::string_view piece = bytes.substr(0, piece_length);
    bytes.remove_prefix(piece.size());
    return piece;
  };
  return unpack_parcel(source, open_file(folder, O_PATH | O_DIRECTORY).value().get());
}

TEST_CASE("a parcel keeps names, contents, links, times and the right to run") {
  const TemporaryFolder scratch;
  const std::string from = scratch.path() + "/from";
  REQUIRE(make_folders(from + "/a b/empty", 0700));
  REQUIRE(replace_file(from + "/a b/odd\n\xff name", std::string("end\n\0", 5), 0755));
  REQUIRE(replace_file(from + "/left out", "private"));
  REQUIRE(symlink("../nowhere", (from + "/a b/link").c_str()) == 0);
  const std::array times{timespec{.tv_sec = 5}, timespec{.tv_sec = 1000}};
  REQUIRE(utimensat(AT_FDCWD, (from + "/a b/odd\n\xff name").c_str(), times.data(), 0) == 0);
  const std::string parcel = parcel_of(from);

  const std::string to = scratch.path() + "/to";
  REQUIRE(unpack_into(to, parcel));
  CHECK(read_file(to + "/a b/odd\n\xff name", kibibytes(1)).value() == std::string("end\n\0", 5));
  CHECK(read_link(AT_FDCWD, to + "/a b/link").value() == "../nowhere");
  CHECK(path_exists(to + "/a b/empty"));
  CHECK(!path_exists(to + "/left out"));
  CHECK(parcel_of(to).contains("x 14 5 1000\n"));
  for (std::size_t length = 0; length < parcel.size(); ++length)
    CHECK(!unpack_into(scratch.path() + "/cut" + std::to_string(length), parcel.substr(0, length)));
}

TEST_CASE("a parcel writes nothing outside its folder") {
  const TemporaryFolder scratch;
  int count = 0;
  for (const std::string entries :
       {"f 9 0 0\n../escape", "l 1 2 0\nl..f 8 0 0\nl/escape", "l 1 9 0\nl../escapef 1 1 0\nlx",
        "f 1 0 0\naf 1 0 0\na", "f 99999 0 0\n", "p 1 0 0\na", "f 1 -1 0\na"}) {
    CAPTURE(entries);
    CHECK(!unpack_into(scratch.path() + "/" + std::to_string(++count),
                       "parcel 1\n" + entries + "end\n"));
    CHECK(!path_exists(scratch.path() + "/escape"));
  }
  CHECK(unpack_into(scratch.path() + "/sound", "parcel 1\nf 6 0 0\nescapeend\n"));
  CHECK(!unpack_into(scratch.path() + "/newer", "parcel 2\nend\n"));
}

}  // namespace
}  // namespace policyc::gateway::cluster
