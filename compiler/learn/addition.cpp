#include "compiler/learn/addition.h"

#include <algorithm>
#include <map>
#include <set>

#include "compiler/syntax/parse.h"
#include "runtime/base/json.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

constexpr std::size_t name_limit = 48;
constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";

std::string_view block_of(Section section) {
  switch (section) {
    case Section::process:
      return "process";
    case Section::filesystem:
      return "filesystem";
    case Section::syscalls:
      return "syscalls";
    case Section::limits:
      return "limits";
    default:
      return "";
  }
}

SyntaxTree tree_of(const std::string& plain) {
  Diagnostics ignored;
  return parse_policy_text(plain, SourceId{1}, ignored).value_or(SyntaxTree{});
}

std::size_t line_start(const std::string& text, std::size_t offset) {
  return offset == 0 ? 0 : text.rfind('\n', offset - 1) + 1;
}

bool starts_its_line(const std::string& text, std::size_t offset) {
  return text.find_first_not_of(" \t", line_start(text, offset)) == offset;
}

std::string indent_of(const std::string& plain, const std::vector<Statement>& body) {
  if (body.empty() || !starts_its_line(plain, body.front().span.begin)) return "  ";
  const std::size_t start = line_start(plain, body.front().span.begin);
  return plain.substr(start, body.front().span.begin - start);
}

// `offset` counts in the text with plain line ends.
void insert(std::string& saved, std::size_t offset, std::string_view lines) {
  const bool has_crlf = saved.contains("\r\n");
  std::size_t place = saved.starts_with(byte_order_mark) ? byte_order_mark.size() : 0;
  for (; offset > 0; --offset) place += saved.compare(place, 2, "\r\n") == 0 ? 2U : 1U;
  std::string converted;
  for (const char letter : lines) {
    if (letter == '\n' && has_crlf) converted += '\r';
    converted += letter;
  }
  saved.insert(place, converted);
}

}  // namespace

bool is_nameable(std::string_view text) { return printable(text) == text && !text.contains('*'); }

std::string name_from(std::string_view text) {
  std::string name = to_lower_ascii(text.substr(0, name_limit));
  const auto is_digit = [](char letter) { return letter >= '0' && letter <= '9'; };
  std::ranges::replace_if(
      name, [&](char letter) { return !is_digit(letter) && (letter < 'a' || letter > 'z'); }, '_');
  return name.empty() || is_digit(name.front()) ? "_" + name : name;
}

std::string by_hand(const Addition& addition, bool with_reason) {
  std::vector<std::string> lines;
  for (const std::string_view line : split(addition.line, '\n')) lines.emplace_back(trim(line));
  if (lines.size() > 2) {
    return fmt::format("{} {} }}", lines.front(), join({lines.begin() + 1, lines.end() - 1}, "; "));
  }
  const std::string line = addition.line + (with_reason ? R"( because "…")" : "");
  const std::string_view block = block_of(addition.section);
  return block.empty() ? line : fmt::format("{} {{ {} }}", block, line);
}

std::string render_additions(const Additions& additions, std::string_view indent) {
  std::map<Section, std::set<std::string>> sections;
  for (const Addition& addition : additions) sections[addition.section].insert(addition.line);
  std::string text;
  for (const auto& [section, statements] : sections) {
    const std::string_view block = block_of(section);
    text += '\n';
    if (!block.empty()) text += fmt::format("{}{} {{\n", indent, block);
    for (const std::string& statement : statements) {
      for (const std::string_view line : split(statement, '\n')) {
        const bool is_inner = !block.empty() || line.starts_with(' ');
        text += fmt::format("{}{}{}\n", indent, is_inner ? indent : "", trim(line));
      }
    }
    if (!block.empty()) text += fmt::format("{}}}\n", indent);
  }
  return text;
}

std::string missing_imports(std::string_view saved, const Additions& additions) {
  std::set<std::string> modules;
  for (const Addition& addition : additions) {
    if (!addition.module.empty()) modules.insert(addition.module);
  }
  for (const Statement& statement : tree_of(with_plain_line_ends(saved))) {
    if (statement.keyword.text == "import" && statement.arguments.size() == 1)
      modules.erase(statement.arguments.front().text);
  }
  std::string lines;
  for (const std::string& module : modules) lines += fmt::format("import std.{}\n", module);
  return lines;
}

Result<std::string> with_additions(std::string_view saved, const Additions& additions) {
  std::string text(saved);
  if (additions.empty()) return text;
  const std::string plain = with_plain_line_ends(saved);
  const SyntaxTree tree = tree_of(plain);
  const auto policy = std::ranges::find_if(
      tree, [](const Statement& it) { return it.keyword.text == "policy" && it.body; });
  if (policy == tree.end()) return fail("the file has no `policy` block");

  // Offsets into `plain`, from the last, so that each insertion leaves the others in place.
  std::multimap<std::size_t, std::string, std::greater<>> insertions;
  const std::size_t brace = plain.rfind('}', policy->span.end - 1);
  insertions.emplace(starts_its_line(plain, brace) ? line_start(plain, brace) : brace,
                     render_additions(additions, indent_of(plain, *policy->body)));
  if (const std::string imports = missing_imports(saved, additions); !imports.empty()) {
    const auto last = std::find_if(std::make_reverse_iterator(policy), tree.rend(), [](auto& it) {
      return it.keyword.text == "import" || it.keyword.text == "language";
    });
    const std::size_t after = last == tree.rend() ? plain.size() : plain.find('\n', last->span.end);
    insertions.emplace(after < policy->span.begin ? after + 1 : policy->span.begin, imports);
  }
  for (const auto& [offset, lines] : insertions) insert(text, offset, lines);
  return text;
}

}  // namespace policyc::compiler
