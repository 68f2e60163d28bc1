#include "runtime/inspector/types/patch_paths.h"

#include <array>

#include "runtime/inspector/types/findings.h"
#include "runtime/inspector/types/scanning.h"
#include "runtime/base/text.h"

namespace policyc::inspector {
namespace {

constexpr std::array path_headers{"diff --git ", "--- ",        "+++ ",       "*** ",
                                  "Index:",      "copy from ",  "copy to ",   "rename from ",
                                  "rename to ",  "rename old ", "rename new "};

// Git writes unusual names as C strings. Their quotes become spaces.
std::string unquoted(std::string_view text) {
  std::string plain;
  bool is_quoted = false;
  while (!text.empty()) {
    if (skip(text, "\"")) {
      is_quoted = !is_quoted;
      plain += ' ';
    } else if (is_quoted && skip(text, "\\") && !text.empty() && is_ascii_digit(text[0])) {
      plain += static_cast<char>(take_number(text, 8, 3));
    } else {
      plain += take(text, 1);
    }
  }
  return plain;
}

// HFS+ ignores invisible characters. NTFS ignores a `:stream` and final dots, and has short names.
bool is_git_folder(std::string_view component) {
  std::string name;
  for (component = take_until(component, ":"); !component.empty();) {
    const CodePoint character = decode_utf8(component).value_or(CodePoint{'?', 1});
    const std::string_view spelling = take(component, character.length);
    const bool is_deprecated_format = character.value >= 0x206a && character.value <= 0x206f;
    if (!is_invisible(character.value) && !is_deprecated_format) name += spelling;
  }
  name.erase(name.find_last_not_of('.') + 1);
  return is_among(to_lower_ascii(name), ".git git~1");
}

Result<> check_path(std::string_view path, std::string_view header) {
  if (path == "/dev/null" && !header.starts_with("rename") && !header.starts_with("copy"))
    return {};
  // `a//etc` and `a/c:/x` are absolute once -p1 has taken their first folder.
  bool leaves = path.starts_with('/') || path.contains("//");
  for (std::string_view rest = path; !rest.empty(); take(rest, 1)) {
    const std::string_view component = take_until(rest, "/");
    leaves |= component == ".." ||
              (component.size() == 2 && component[1] == ':' && rest.starts_with('/'));
    if (is_git_folder(component)) return fail("a path under .git: {}", excerpt(path));
  }
  return leaves ? fail("a path outside the tree: {}", excerpt(path)) : Result<>();
}

}  // namespace

// Tools differ on whether a space ends a name, so each word is judged as a path of its own.
Result<> check_header_paths(std::string_view line) {
  std::string_view names = line;
  if (!skip_any(names, path_headers)) return {};
  for (std::string reading : {unquoted(names), std::string(names)}) {
    if (reading.contains('\0')) return fail("a path with a NUL byte: {}", excerpt(names));
    if (!reading.contains('"')) std::ranges::replace(reading, '\\', '/');
    for (std::string_view rest = reading; !rest.empty(); take(rest, 1)) {
      TRY(check_path(take_until(rest, " \t\r\n\v\f"), line));
    }
  }
  return {};
}

bool may_move_up(std::string_view from, std::string_view to) {
  // Git can end a name at any of these, and ignores what follows.
  skip(to, "\"");
  to = take_until(to, "\"\t\r");
  return std::ranges::count(to, '/') < std::ranges::count(unquoted(from), '/');
}

std::optional<std::string> source_key(std::string_view from) {
  const bool is_quoted = from.starts_with('"') && from.ends_with('"');
  const std::string name = unquoted(from);
  if (std::ranges::count(from, '"') != (is_quoted ? 2 : 0) ||
      std::ranges::any_of(name, [](unsigned char byte) { return byte < ' '; })) {
    return std::nullopt;
  }
  return to_lower_ascii(trim(name));
}

}  // namespace policyc::inspector
