#include "runtime/base/path.h"

#include <algorithm>

#include "runtime/base/text.h"

namespace policyc {

std::string normalise_path(std::string_view path) {
  const bool absolute = path.starts_with('/');
  std::vector<std::string> kept;
  for (const std::string_view segment : split(path, '/')) {
    if (segment.empty() || segment == ".") continue;
    if (segment == ".." && !kept.empty() && kept.back() != "..") {
      kept.pop_back();
    } else if (segment != ".." || !absolute) {
      kept.emplace_back(segment);
    }
  }
  if (absolute) return "/" + join(kept, "/");
  return kept.empty() ? "." : join(kept, "/");
}

bool is_normal_absolute(std::string_view path) {
  return path == "/" || (path.starts_with('/') && is_normal_relative(path.substr(1)));
}

bool is_normal_relative(std::string_view path) {
  return !path.contains('\0') && std::ranges::none_of(split(path, '/'), [](auto segment) {
    return segment.empty() || segment == "." || segment == "..";
  });
}

bool is_within(std::string_view path, std::string_view folder) {
  if (!path.starts_with(folder)) return false;
  return path.size() == folder.size() || folder == "/" || path[folder.size()] == '/';
}

std::string rebased_path(std::string_view path, std::string_view from, std::string_view onto) {
  return normalise_path(std::string(onto).append("/").append(path.substr(from.size())));
}

std::string join_path(std::string_view folder, std::string_view name) {
  if (name.starts_with('/') || folder.empty()) return std::string(name);
  return std::string(folder).append(folder.ends_with('/') ? "" : "/").append(name);
}

std::string parent_path(std::string_view path) {
  const std::size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return ".";
  return std::string(path.substr(0, std::max<std::size_t>(slash, 1)));
}

std::string base_name(std::string_view path) {
  return std::string(path.substr(path.rfind('/') + 1));
}

}  // namespace policyc
