#include <fcntl.h>

#include <cerrno>

#include "runtime/base/text.h"
#include "runtime/base/walk.h"
#include "runtime/images/survey.h"
#include "runtime/images/unpacker/tree.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/scratch.h"
#include "tests/fuzz/tar_files.h"

namespace policyc {
namespace {

constexpr Size limit{64 << 10};

// "2 lib usr/lib" is a member: tar's letter for its kind, its path and its target.
std::vector<std::string> layers_of(std::string_view lines) {
  std::vector<std::string> layers(1);
  for (const std::string_view line : split(lines, '\n')) {
    std::vector<std::string_view> words = split(line, ' ');
    words.resize(3);
    if (words[0].empty()) {
      layers.emplace_back();
    } else {
      layers.back() += tar_member(words[0][0], words[1], words[2]);
    }
  }
  return layers;
}

Result<> apply(unpacker::Tree& tree, const std::string& layer) {
  put_file("layer", layer);
  for (const auto step : {&unpacker::Tree::apply_whiteouts, &unpacker::Tree::extract}) {
    const Fd file = TRY(open_file("layer", O_RDONLY));
    unpacker::ArchiveReader reader =
        TRY(unpacker::ArchiveReader::open(file.get(), unpacker::Packing::any_tar, limit));
    TRY((tree.*step)(reader));
  }
  return {};
}

void require_outside_unchanged() {
  const auto entries = required(list_tree(open_folder("outside").get(), Folders::listed),
                                "the outside can be listed");
  require(entries.size() == 1 && entries[0].links == 1 &&
              read_file("outside/file", limit).value_or("") == "kept" &&
              list_folder(".").value() == std::vector<std::string>{"layer", "outside", "root"},
          "nothing outside the root changes");
}

}  // namespace

// The input is one layer, if it holds a NUL. Otherwise each line is a member, and an empty line
// starts the next layer.
void fuzz(std::string_view input) {
  const Scratch scratch;
  put_file("outside/file", "kept");
  unpacker::Tree tree = required(unpacker::Tree::create("root", limit), "there is a root");
  for (const std::string& layer : input.contains('\0')
                                      ? std::vector{with_tar_checksums(std::string(input))}
                                      : layers_of(input)) {
    const Result<> applied = apply(tree, layer);
    require_outside_unchanged();
    if (applied) continue;
    require(applied.error().system_code != EACCES, "the unpacker stays inside without Landlock");
    return;
  }
  required(survey_tree(open_folder("root").get()), "the store takes what was unpacked");
}

}  // namespace policyc
