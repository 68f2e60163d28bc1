#include "runtime/inspector/names.h"

#include <sys/stat.h>
#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <set>

#include "runtime/base/text.h"
#include "runtime/base/walk.h"

namespace policyc::inspector {
namespace {

bool is_hidden_from_view(char32_t value) {
  const utf8proc_property_t* property = utf8proc_get_property(static_cast<utf8proc_int32_t>(value));
  return is_invisible(value) || property->ignorable != 0;
}

std::string transformed(std::string_view text, int options) {
  utf8proc_uint8_t* bytes = nullptr;
  const utf8proc_ssize_t length =
      utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &bytes,
                   static_cast<utf8proc_option_t>(options));
  if (length < 0) broken_invariant(utf8proc_errmsg(length));
  const std::unique_ptr<void, void (*)(void*)> owner(bytes, std::free);
  return {bytes, bytes + length};
}

// Unicode's canonical caseless form, NFD(casefold(NFD(text))). It keeps every slash.
std::string folded(std::string_view text) {
  if (std::ranges::all_of(text, [](char byte) { return (byte & 0x80) == 0; })) {
    return to_lower_ascii(text);
  }
  return transformed(transformed(text, UTF8PROC_DECOMPOSE), UTF8PROC_DECOMPOSE | UTF8PROC_CASEFOLD);
}

// "a/b/c" gives "a", "a/b" and "a/b/c".
std::vector<std::string_view> prefixes_of(std::string_view path) {
  std::vector<std::string_view> prefixes;
  for (const std::string_view name : split(path, '/'))
    prefixes.emplace_back(path.begin(), name.end());
  return prefixes;
}

Result<> check_member_path(std::string_view path) {
  if (path.size() > output_path_limit) {
    return fail("the path is longer than {} bytes", output_path_limit);
  }
  if (path.starts_with('/') || (path.size() > 1 && path[1] == ':')) {
    return fail("the path is absolute");
  }
  if (path.contains('\\'))
    return fail("the name has a backslash, which some tools take for a slash");
  const std::vector<std::string_view> names = split(path, '/');
  if (names.size() > output_depth_limit + 1) {
    return fail("folders nest more than {} deep", output_depth_limit);
  }
  for (const std::string_view name : names) {
    // Windows drops trailing dots and spaces, so ".. " leads upwards too.
    if (name.find_first_not_of(". ") == std::string_view::npos) {
      return fail("the path has the step \"{}\"", shortened(name, 10));
    }
  }
  return check_output_path(path);
}

}  // namespace

Result<> check_output_path(std::string_view path) {
  if (path.starts_with('-') || path.contains("/-")) {
    return fail("a name starts with a dash, so commands would take it for an option");
  }
  while (!path.empty()) {
    const auto character = decode_utf8(path);
    if (!character) return fail("the name is not valid UTF-8");
    const auto number = static_cast<std::uint32_t>(character->value);
    if (is_control(character->value))
      return fail("the name has the control character U+{:04X}", number);
    if (is_hidden_from_view(character->value)) {
      return fail("the name has the invisible character U+{:04X}", number);
    }
    path.remove_prefix(character->length);
  }
  return {};
}

std::map<std::string, std::string> find_collisions(const std::vector<std::string_view>& paths) {
  std::set<std::string_view> spellings;
  for (const std::string_view path : paths) {
    for (const std::string_view prefix : prefixes_of(path)) spellings.insert(prefix);
  }
  std::map<std::string, std::string_view> first_spelling;
  std::map<std::string_view, std::string_view> rivals;
  for (const std::string_view spelling : spellings) {
    const std::string_view first = first_spelling.emplace(folded(spelling), spelling).first->second;
    if (first != spelling) rivals.insert({{first, spelling}, {spelling, first}});
  }
  std::map<std::string, std::string> collisions;
  for (const std::string_view path : paths) {
    for (const std::string_view prefix : prefixes_of(path)) {
      if (const auto rival = rivals.find(prefix); rival != rivals.end()) {
        collisions.emplace(path, rival->second);
      }
    }
  }
  return collisions;
}

std::string_view name_of_file_kind(mode_t mode) {
  if (S_ISLNK(mode)) return "symbolic link";
  if (S_ISFIFO(mode)) return "FIFO";
  return S_ISSOCK(mode) ? "socket" : "device";
}

Result<> MemberNames::add(std::string_view path, bool is_folder) {
  if (is_folder && path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
  if (is_folder && path == ".") return {};
  TRY(check_member_path(path));
  if (!is_folder_.emplace(path, is_folder).second) return fail("the name occurs twice");
  return {};
}

Result<> MemberNames::check_together() const {
  std::vector<std::string_view> paths;
  for (const auto& [path, is_folder] : is_folder_) {
    paths.emplace_back(path);
    if (is_folder) continue;
    const auto next = is_folder_.lower_bound(path + '/');
    if (next != is_folder_.end() && next->first.starts_with(path + '/')) {
      return fail("member {}: it is both a file and a folder", shortened(path, 100));
    }
  }
  const std::map<std::string, std::string> collisions = find_collisions(paths);
  if (collisions.empty()) return {};
  const auto& [path, rival] = *collisions.begin();
  return fail("member {}: the name collides with \"{}\" by letter case or Unicode normalisation",
              shortened(path, 100), shortened(rival, 100));
}

}  // namespace policyc::inspector
