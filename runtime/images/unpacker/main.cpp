// policyc-unpacker MAX_BYTES REFERENCE, in a draft folder, with the source as standard input.
// It prints the image's digest and then its name, or else exits 1 and prints why.
//
// With the arguments `npm` or `pypi`, and a time or "", it writes an index of advisories instead.
// With `guest` and "", it unpacks a kernel's package.
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/base/console.h"
#include "runtime/base/progress.h"
#include "runtime/base/text.h"
#include "runtime/images/unpacker/advisory_export.h"
#include "runtime/images/unpacker/confinement.h"
#include "runtime/images/unpacker/kernel_package.h"
#include "runtime/images/unpacker/unpack.h"

namespace policyc::unpacker {
namespace {

Result<std::string> run(int argc, char** argv) {
  const std::string_view first = argc == 3 ? argv[1] : "";
  const auto limit = parse_unsigned(first);
  if (!limit && first != "npm" && first != "pypi" && first != "guest")
    return fail("this program is for `policyrun image import` to start");
  struct stat status{};
  if (fstat(STDIN_FILENO, &status) != 0) return fail_errno("cannot read the source");
  umask(0);
  TRY(confine_unpacker(STDIN_FILENO, S_ISDIR(status.st_mode)));
  const Progress progress("unpacking");
  if (limit) {
    const Unpacked image =
        TRY(unpack_image(STDIN_FILENO, S_ISDIR(status.st_mode), argv[2], {*limit}));
    return to_string(image.digest) + " " + image.name;
  }
  if (first == "guest") {
    TRY(unpack_kernel_package(STDIN_FILENO));
    return "";
  }
  const auto as_of = *argv[2] == '\0' ? std::nullopt : std::optional(TRY(parse_timestamp(argv[2])));
  TRY(index_advisories(STDIN_FILENO, S_ISDIR(status.st_mode),
                       first == "npm" ? Ecosystem::npm : Ecosystem::pypi, as_of));
  return "";
}

}  // namespace
}  // namespace policyc::unpacker

int main(int argc, char** argv) {
  using namespace policyc;
  const auto said = unpacker::run(argc, argv);
  print_out(shortened(said ? *said : said.error().message, 2000));
  return said && output_is_complete() ? 0 : 1;
}
