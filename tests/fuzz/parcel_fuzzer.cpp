#include <utility>

#include "runtime/gateway/cluster/parcel.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/scratch.h"

namespace policyc {

void fuzz(std::string_view input) {
  const Scratch scratch;
  put_file("outside/file", "kept");
  required(make_folders("root", 0700), "there is a root");
  const gateway::BodySource source = [&]() -> Result<std::string_view> {
    return std::exchange(input, {});
  };
  std::ignore = gateway::cluster::unpack_parcel(source, open_folder("root").get());
  require(read_file("outside/file", kibibytes(1)).value_or("") == "kept" &&
              list_folder("outside").value().size() == 1 && list_folder(".").value().size() == 2,
          "nothing outside the root changes");
}

}  // namespace policyc
