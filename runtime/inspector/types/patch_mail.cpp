#include "runtime/inspector/types/patch_mail.h"

#include <array>

#include "runtime/inspector/types/findings.h"
#include "runtime/inspector/types/scanning.h"
#include "runtime/base/text.h"

namespace policyc::inspector {
namespace {

constexpr std::string_view spaces = " \t\r\n\v\f";
constexpr std::string_view remedy = "write it with plain `git format-patch` or `git diff`";
// Git converts the first line of the diff too. These charsets leave ASCII as it is.
constexpr std::string_view plain_content =
    "text/plain text/x-patch text/x-diff format=fixed charset=utf-8 charset=utf8 charset=us-ascii "
    "charset=iso-8859-1 charset=iso-8859-15 charset=windows-1252";
constexpr std::array scissors{">8", "8<", ">%", "%<"};

bool is_plain_content(std::string_view value) {
  for (; !value.empty(); take(value, 1)) {
    std::string part(trim(take_until(value, ";")));
    if (part.starts_with("charset=\"") && part.ends_with('"')) std::erase(part, '"');
    if (!part.empty() && !is_among(part, plain_content)) return false;
  }
  return true;
}

// Takes a line, and the indented ones that continue it.
std::string_view take_header(std::string_view& text) {
  std::size_t end = text.find('\n');
  while (end < text.size() - 1 && (text[end + 1] == ' ' || text[end + 1] == '\t')) {
    end = text.find('\n', end + 1);
  }
  const std::string_view header = take(text, end);
  take(text, 1);
  return header;
}

Result<> check_headers(std::string_view& text) {
  while (!text.empty() && !text.starts_with('\n') && !text.starts_with("\r\n")) {
    const std::string_view header = take_header(text);
    if (to_lower_ascii(header.substr(0, 8)) != "content-") continue;
    const std::string lower = to_lower_ascii(header);
    std::string_view value = lower;
    if ((skip(value, "content-transfer-encoding:") && !is_among(trim(value), "7bit 8bit")) ||
        (skip(value, "content-type:") && !is_plain_content(value))) {
      return fail("an encoded mail, which `git am` reads differently: {}; {}", excerpt(header),
                  remedy);
    }
  }
  return {};
}

// In a StGit export, the first line that gives no author or date is the subject, whatever it holds.
bool has_diff_for_subject(std::string_view text) {
  if (text.starts_with("From ") || text.starts_with("From: ")) return false;
  bool has_author = false;
  while (take_while(text, spaces),
         text.starts_with("From") || text.starts_with("Date") || text.starts_with("Author:")) {
    take_until(text, "\n");
    has_author = true;
  }
  return has_author && (text.starts_with("diff --git ") || text.starts_with("--- "));
}

}  // namespace

Result<> check_mail(std::string_view bytes) {
  if (has_diff_for_subject(bytes)) {
    return fail("`git am` would take the diff's first line for a subject; {}", remedy);
  }
  take_while(bytes, spaces);
  if (bytes.starts_with("# This series applies on GIT commit")) {
    return fail("a StGit series, which makes `git am` read other files; {}", remedy);
  }
  // Git wants a date on the line that starts a mail. Here any such line may start one.
  for (; !bytes.empty(); take(bytes, bytes.find("\nFrom ")), take(bytes, 1)) {
    TRY(check_headers(bytes));
  }
  return {};
}

bool may_pass_for_message(std::string_view line) {
  if (std::ranges::any_of(scissors, [&](const char* mark) { return line.contains(mark); })) {
    return true;
  }
  if (!skip(line, "diff --git ")) skip(line, "--- ");
  return line.empty() || spaces.contains(line[0]);
}

}  // namespace policyc::inspector
