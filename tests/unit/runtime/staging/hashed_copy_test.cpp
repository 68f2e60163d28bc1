#include <fcntl.h>

#include "runtime/base/file.h"
#include "runtime/staging/hashed_copy.h"
#include "tests/unit/support.h"

namespace policyc::staging {
namespace {

TEST_CASE("a large copy has the digest of what was written, or else fails") {
  TemporaryFolder folder;
  std::string content;
  for (int number = 0; content.size() < mebibytes(6).bytes; ++number)
    content += std::to_string(number);
  const std::string source = folder.write("source", content);
  const auto copy_to = [&](const std::string& path, std::size_t size) {
    return copy_and_hash(must(open_file(source, O_RDONLY)).get(), {size},
                         must(open_file(path, O_WRONLY)).get());
  };
  for (const std::size_t size : {content.size() - 1, content.size(), content.size() + 1}) {
    const std::string copy = folder.write("copy-" + std::to_string(size), "");
    const Digest expected = digest_of(content.substr(0, size));
    CHECK(must(copy_to(copy, size)) == expected);
    CHECK(digest_of(must(read_file(copy, mebibytes(7)))) == expected);
  }
  CHECK(error_of(copy_to("/dev/full", content.size())).contains("No space"));
}

}  // namespace
}  // namespace policyc::staging
