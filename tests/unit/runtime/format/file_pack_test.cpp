#include "runtime/format/file_pack.h"

#include "tests/unit/support.h"

namespace policyc {
namespace {

TEST_CASE("a pack gives back what it was given, and a cut one gives nothing else") {
  TemporaryFolder folder;
  const std::vector<std::string> contents{"", "one", std::string(largest_packed_file.bytes, 'x'),
                                          "one", "last"};
  PackWriter writer(folder.path() + "/pack");
  CHECK_FALSE(must(PackWriter(folder.path() + "/unused").finish()).has_value());
  for (const std::string& content : contents) must(writer.add(digest_of(content), content));
  const std::string path = must(writer.finish()).value_or("");

  const PackReader pack = must(PackReader::open(path));
  for (const std::string& content : contents) CHECK(pack.read(digest_of(content)) == content);
  CHECK_FALSE(pack.read(digest_of("other")).has_value());

  const std::string bytes = must(read_file(path, mebibytes(1)));
  CHECK_FALSE(must(PackReader::open(folder.write("short", bytes.substr(0, bytes.size() - 1))))
                  .read(digest_of("last"))
                  .has_value());
  CHECK(error_of(PackReader::open(folder.write("torn", bytes.substr(0, 40)))).contains("damaged"));
  CHECK(error_of(PackReader::open(folder.write("huge", std::string(36, '\xff'))))
            .contains("damaged"));
  CHECK(error_of(PackReader::open("/dev/zero")).contains("not a regular file"));
}

}  // namespace
}  // namespace policyc
