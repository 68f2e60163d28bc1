// policyc-unpacker MAX_BYTES REFERENCE, in a draft folder, with the source as standard input.
// It prints the image's digest and then its name, or else exits 1 and prints why.
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/base/console.h"
#include "runtime/base/progress.h"
#include "runtime/base/text.h"
#include "runtime/images/unpacker/confinement.h"
#include "runtime/images/unpacker/unpack.h"

namespace policyc::unpacker {
namespace {

Result<Unpacked> run(int argc, char** argv) {
  const auto limit = argc == 3 ? parse_unsigned(argv[1]) : std::nullopt;
  if (!limit) return fail("this program is for `policyrun image import` to start");
  struct stat status{};
  if (fstat(STDIN_FILENO, &status) != 0) return fail_errno("cannot read the source");
  umask(0);
  TRY(confine_unpacker(STDIN_FILENO, S_ISDIR(status.st_mode)));
  const Progress progress("unpacking");
  return unpack_image(STDIN_FILENO, S_ISDIR(status.st_mode), argv[2], {*limit});
}

}  // namespace
}  // namespace policyc::unpacker

int main(int argc, char** argv) {
  using namespace policyc;
  const auto image = unpacker::run(argc, argv);
  print_out(shortened(image ? to_string(image->digest) + " " + image->name : image.error().message,
                      2000));
  return image && output_is_complete() ? 0 : 1;
}
