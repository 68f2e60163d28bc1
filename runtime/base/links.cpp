#include "runtime/base/links.h"

#include <cerrno>
#include <vector>

#include "runtime/base/file.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

namespace policyc {

std::optional<std::string> link_target(int folder, const std::string& path) {
  auto target = read_link(folder, path);
  if (!target) return std::nullopt;
  return std::move(*target);
}

Result<std::string> follow_path(std::string_view path, const PathStep& step) {
  std::vector<std::string> pending;  // the next name is last
  const auto push_names = [&](std::string_view text) {
    const auto names = split(text, '/');
    pending.insert(pending.end(), names.rbegin(), names.rend());
  };
  push_names(path);
  std::string reached = "/";
  for (int links = 0; !pending.empty();) {
    std::string next = normalise_path(reached + "/" + pending.back());
    pending.pop_back();
    // "", "." and ".." lead to a folder that has been passed already.
    const auto target = is_within(reached, next) ? std::nullopt : TRY(step(next, pending.empty()));
    if (!target) {
      reached = std::move(next);
      continue;
    }
    if (++links > kernel_link_limit) return Failure(Error{"its links go round in a circle", ELOOP});
    if (target->starts_with('/')) reached = "/";
    push_names(*target);
  }
  return reached;
}

Result<std::string> follow_links(std::string_view path, const LinkReader& target_at) {
  return follow_path(path,
                     [&](const std::string& place, bool /*is_last*/) { return target_at(place); });
}

Result<std::string> follow_links(std::string_view path, int root) {
  return follow_links(
      path, [root](const std::string& place) { return link_target(root, place.substr(1)); });
}

}  // namespace policyc
