// A patch is judged by all that `git apply`, `git am` or `patch` could take for a header. Hunks are
// skipped by their line counts; every other line is searched, even in a commit message, because
// those tools search there too.
#include <array>

#include "runtime/inspector/types/findings.h"
#include "runtime/inspector/types/scanning.h"
#include "runtime/support/text.h"

namespace policyc {
namespace {

constexpr std::array path_headers{"diff --git ", "--- ",        "+++ ",       "*** ",
                                  "Index:",      "copy from ",  "copy to ",   "rename from ",
                                  "rename to ",  "rename old ", "rename new "};
constexpr std::array new_mode_headers{"new mode ", "new file mode "};
constexpr std::array old_mode_headers{"old mode ", "deleted file mode "};

struct Patch {
  std::string_view rest;
  Permits permits;
  std::size_t line_number = 0;
  bool has_file = false;
  Findings findings;
};

std::string_view take_line(Patch& patch) {
  std::string_view line = take(patch.rest, patch.rest.find('\n'));
  take(patch.rest, 1);
  ++patch.line_number;
  if (line.ends_with('\r')) line.remove_suffix(1);
  return line;
}

void report(Patch& patch, std::string_view what, std::string_view text) {
  add_finding(patch.findings,
              fmt::format("line {}: {}: {}", patch.line_number, what, excerpt(text)));
}

template <std::size_t Count>
bool skip_any(std::string_view& line, const std::array<const char*, Count>& headers) {
  return std::ranges::any_of(headers, [&](const char* header) { return skip(line, header); });
}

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

void judge_path(std::string_view path, std::string_view header, Patch& patch) {
  if (path == "/dev/null" && !header.starts_with("rename") && !header.starts_with("copy")) return;
  // `a//etc` and `a/c:/x` are absolute once -p1 has taken their first folder.
  bool leaves = path.starts_with('/') || path.contains("//");
  for (std::string_view rest = path; !rest.empty(); take(rest, 1)) {
    const std::string_view component = take_until(rest, "/");
    leaves |= component == ".." ||
              (component.size() == 2 && component[1] == ':' && rest.starts_with('/'));
    if (is_git_folder(component)) return report(patch, "a path under .git", path);
  }
  if (leaves) report(patch, "a path outside the tree", path);
}

// Tools differ on whether a space ends a name, so each word is judged as a path of its own.
void judge_paths(std::string_view names, std::string_view header, Patch& patch) {
  for (std::string reading : {unquoted(names), std::string(names)}) {
    if (reading.contains('\0')) return report(patch, "a path with a NUL byte", names);
    if (!reading.contains('"')) std::ranges::replace(reading, '\\', '/');
    for (std::string_view rest = reading; !rest.empty(); take(rest, 1)) {
      judge_path(take_until(rest, " \t\r\n\v\f"), header, patch);
    }
  }
}

void judge_mode(std::string_view mode, bool is_new, Patch& patch) {
  mode = trim(mode);
  // git reads a number across a line break.
  if (mode.empty() && is_new) return report(patch, "a mode on another line", mode);
  if (mode.empty() || is_ascii_letter(mode[0])) return;  // prose, such as "new mode of work"
  if (mode == "120000") return report(patch, "a symbolic link", mode);
  if (mode == "160000") return report(patch, "a submodule", mode);
  if (!is_among(mode, "100644 100664 100755")) return report(patch, "an unusual mode", mode);
  if (mode == "100755" && is_new && !patch.permits.executables) {
    report(patch, "a new execute bit", mode);
  }
}

// Such as `3,4c5` or `1a`, and the `.` that ends the text of an ed command.
bool is_ed_command(std::string_view line) {
  if (line == ".") return true;
  if (line.empty() || !is_ascii_digit(line[0])) return false;
  take_while(line, "0123456789,");
  if (!skip(line, "s/.//") && !is_among(take(line, 1), "a c d i")) return false;
  take_while(line, "0123456789,");
  return trim(line).empty();
}

bool is_encoded_mail(std::string_view line) {
  constexpr std::string_view header = "content-transfer-encoding:";
  return to_lower_ascii(take(line, header.size())) == header && !is_among(trim(line), "7bit 8bit");
}

void judge_line(std::string_view whole, Patch& patch) {
  std::string_view line = whole;
  // `patch` reads a diff that is indented, or quoted as mail programs do.
  take_while(line, " \t>X");
  while (line.starts_with("- -")) take(line, 2);
  const std::string_view header = line;
  if (line.starts_with("@@ -")) return report(patch, "a hunk outside a unified diff", whole);
  if (line.starts_with("********") || is_ed_command(line)) {
    return report(patch, "a context, normal or ed diff", whole);
  }
  if (is_encoded_mail(line)) return report(patch, "an encoded mail", whole);
  if (skip_any(line, path_headers)) return judge_paths(line, header, patch);
  if (skip_any(line, new_mode_headers)) return judge_mode(line, true, patch);
  if (skip_any(line, old_mode_headers)) return judge_mode(line, false, patch);
  if (skip(line, "index ") && take_until(line, " \t").contains("..")) {
    judge_mode(line, false, patch);
  }
}

// The 3 of `12,3`.
std::optional<std::uint64_t> take_line_count(std::string_view& header, std::string_view before) {
  if (!skip(header, before) || take_while(header, decimal_digits).empty()) return std::nullopt;
  return skip(header, ",") ? parse_unsigned(take_while(header, decimal_digits)) : 1;
}

Result<> skip_hunk(Patch& patch) {
  std::string_view header = take_line(patch);
  std::optional<std::uint64_t> old_lines = take_line_count(header, "@@ -");
  std::optional<std::uint64_t> new_lines = take_line_count(header, " +");
  if (!old_lines || !new_lines || !header.starts_with(" @@")) {
    return fail("line {}: a hunk's header is not valid", patch.line_number);
  }
  while (*old_lines > 0 || *new_lines > 0 || patch.rest.starts_with("\\ ")) {
    if (patch.rest.empty()) return fail("its last hunk is cut short");
    const std::string_view line = take_line(patch);
    if (line.starts_with("\\ ")) continue;  // no newline at the end of the file
    const char kind = line.empty() ? ' ' : line[0];
    if (!std::string_view(" +-").contains(kind) || (kind != '+' && (*old_lines)-- == 0) ||
        (kind != '-' && (*new_lines)-- == 0)) {
      return fail("line {}: a hunk does not match its line counts", patch.line_number);
    }
  }
  return {};
}

}  // namespace

Result<Findings> check_patch(std::string_view bytes, const Permits& permits) {
  skip(bytes, byte_order_mark);
  Patch patch{bytes, permits};
  std::string_view previous;
  while (!patch.rest.empty() && !is_full(patch.findings)) {
    const std::string_view line = take_line(patch);
    judge_line(line, patch);
    const bool starts_hunks = previous.starts_with("--- ") && line.starts_with("+++ ");
    patch.has_file |= starts_hunks || line.starts_with("diff --git ");
    while (starts_hunks && patch.rest.starts_with("@@ -")) TRY(skip_hunk(patch));
    previous = line;
  }
  if (!patch.has_file && patch.findings.empty() && !trim(bytes).empty()) {
    return fail("it has no unified diff");
  }
  return patch.findings;
}

}  // namespace policyc
