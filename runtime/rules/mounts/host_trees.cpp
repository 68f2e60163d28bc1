#include "runtime/rules/mounts/host_trees.h"

#include <algorithm>
#include <array>

#include "runtime/base/path.h"

namespace policyc {
namespace {

constexpr std::array<std::string_view, 10> system_trees{
    "/usr",   "/bin",    "/sbin",      "/lib",           "/lib32",
    "/lib64", "/libx32", "/nix/store", "/etc/ssl/certs", "/etc/alternatives"};

}  // namespace

bool is_in_system_tree(std::string_view path) {
  return std::ranges::any_of(system_trees, [path](auto tree) { return is_within(path, tree); });
}

bool is_in_kernel_tree(std::string_view path) {
  return is_within(path, "/proc") || is_within(path, "/sys") || is_within(path, "/dev");
}

}  // namespace policyc
