#include "runtime/layers/tree.h"

#include <map>

#include "runtime/base/file.h"
#include "runtime/base/links.h"
#include "runtime/base/text.h"
#include "runtime/base/walk.h"

namespace policyc {
namespace {

// For all links together, so that long chains of them cannot take quadratic time.
constexpr std::size_t names_followed_for_each_entry = 64;
constexpr std::size_t names_followed_besides = 100'000;

using Links = std::map<std::string, std::string>;

// Links are followed as the kernel would: with `a → .`, `a/..` leaves the layer although its text
// does not. What they lead to need not exist.
class LinkChecker {
 public:
  LinkChecker(const Links& links, std::size_t entries)
      : links_(links),
        names_left_((entries * names_followed_for_each_entry) + names_followed_besides) {}

  Result<> check(const std::string& path) {
    std::string place;
    int links_left = kernel_link_limit;
    return follow(path, place, links_left);
  }

 private:
  // `place` is empty, or ends with a slash.
  Result<> follow(std::string_view path, std::string& place, int& links_left) {
    if (path.starts_with('/')) return fail("leads out of the layer");
    for (const std::string_view name : split(path, '/')) {
      if (names_left_-- == 0) return fail("is among too many long chains of links");
      if (name.empty() || name == ".") continue;
      if (name == "..") {
        if (place.empty()) return fail("leads out of the layer");
        place.pop_back();
        place.resize(place.rfind('/') + 1);
      } else if (const auto link = links_.find(place + std::string(name)); link == links_.end()) {
        place.append(name).append("/");
      } else {
        if (links_left-- == 0) return fail("is in a loop of links");
        TRY(follow(link->second, place, links_left));
      }
    }
    return {};
  }

  const Links& links_;
  std::size_t names_left_;
};

std::string shown_in_layer(std::string_view text) { return printable(shortened(text, 200)); }

}  // namespace

Result<MadeLayer> measure_layer(int folder, const LayerOutput& output,
                                const std::function<Result<>(const std::string&)>& check_file) {
  MadeLayer layer{.output = output.name};
  Links links;
  const auto measure = [&](const WalkEntry& entry) -> Result<> {
    if (entry.path.size() > output_path_limit) return fail("its path is too long");
    if (S_ISDIR(entry.status.st_mode)) return {};
    if (S_ISLNK(entry.status.st_mode)) {
      const std::string& target = links[entry.path] = TRY(read_link(entry.folder, entry.name));
      if (target.size() <= layer_link_length_limit) return {};
      return fail("its target is longer than {} bytes", layer_link_length_limit);
    }
    if (!S_ISREG(entry.status.st_mode)) return fail("it is not a file, a folder or a link");
    const Size size{static_cast<std::uint64_t>(entry.status.st_size)};
    if (size > output.size)
      return fail("it holds {}, but `size` is {}", to_string(size), to_string(output.size));
    layer.size.bytes += size.bytes;
    return check_file(entry.path);
  };
  TRY(walk_tree(folder, {.depth = output_depth_limit},
                [&](const WalkEntry& entry) -> Result<WalkStep> {
                  TRY(within(shown_in_layer(entry.path), measure(entry)));
                  if (++layer.entries > output.entries)
                    return fail("it has more files, folders and links than `entries`, which is {}",
                                output.entries);
                  if (layer.size > output.total)
                    return fail("it holds more than `total`, which is {}", to_string(output.total));
                  return WalkStep::go_on;
                }));
  LinkChecker checker(links, layer.entries);
  for (const auto& [path, target] : links) {
    if (const auto checked = checker.check(path); !checked) {
      return fail("the link {}, to {}, {}", shown_in_layer(path), shown_in_layer(target),
                  checked.error().message);
    }
  }
  return layer;
}

}  // namespace policyc
