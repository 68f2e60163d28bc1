#include "runtime/inspector/names.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <set>

#include "runtime/support/text.h"

namespace policyc {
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

}  // namespace policyc
