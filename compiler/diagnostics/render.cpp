#include "compiler/diagnostics/render.h"

#include <fmt/core.h>
#include <llvm/ADT/StringRef.h>
#include <llvm/Support/Unicode.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

constexpr std::size_t tab_width = 4;
constexpr std::size_t longest_part = 100;  // bytes before, inside and after the span
constexpr std::string_view ellipsis = "...";

// LLVM 14's tables are older than the rule that makes these two cells wide.
bool is_emoji(char32_t value) {
  return (value >= 0x1F300 && value <= 0x1F64F) || (value >= 0x1F680 && value <= 0x1F6FF) ||
         (value >= 0x1F900 && value <= 0x1FAFF);
}

std::size_t cells_of(std::string_view character, char32_t value) {
  if (is_emoji(value)) return 2;
  const int cells = llvm::sys::unicode::columnWidthUTF8({character.data(), character.size()});
  return cells < 0 ? 1 : static_cast<std::size_t>(cells);
}

struct ShownLine {
  std::string text;
  std::size_t cells = 0;

  void append_ascii(std::string_view ascii) {
    text += ascii;
    cells += ascii.size();
  }

  void append(std::string_view source) {
    while (!source.empty()) {
      const auto decoded = decode_utf8(source);
      const std::string_view character = source.substr(0, decoded ? decoded->length : 1);
      source.remove_prefix(character.size());
      if (character == "\t") {
        append_ascii(std::string(tab_width - (cells % tab_width), ' '));
      } else if (const std::string safe = printable(character); !decoded || safe != character) {
        append_ascii(safe);
      } else {
        text += character;
        cells += cells_of(character, decoded->value);
      }
    }
  }
};

// The start of the character that holds `offset`.
std::size_t character_start(std::string_view line, std::size_t offset) {
  if (offset >= line.size()) return line.size();
  for (int steps = 0; steps < 3 && offset > 0 && (line[offset] & 0xC0) == 0x80; ++steps) --offset;
  return offset;
}

constexpr std::string_view bold = "1";
constexpr std::string_view red = "1;31";
constexpr std::string_view green = "1;32";
constexpr std::string_view yellow = "1;33";
constexpr std::string_view cyan = "1;36";

std::string safe_message(std::string_view message) {
  return printable(shortened(message, longest_message));
}

struct TextRenderer {
  const Sources* sources;
  Colour colour;

  [[nodiscard]] std::string paint(std::string_view style, const std::string& text) const {
    return colour == Colour::on ? fmt::format("\x1b[{}m{}\x1b[0m", style, text) : text;
  }

  [[nodiscard]] std::string passage(Span span, const std::string& label,
                                    std::string_view message) const {
    std::string headline = fmt::format("{} {}\n", label, safe_message(message));
    if (span.source == SourceId::none) return headline;
    const Position at = sources->position(span);
    const std::string place =
        fmt::format("{}:{}:{}:", printable(sources->name(span.source)), at.line, at.column);
    const Excerpt excerpt = excerpt_of(span, *sources);
    return fmt::format("{} {}{}\n{}\n", paint(bold, place), headline, excerpt.line,
                       paint(green, excerpt.underline));
  }

  [[nodiscard]] std::string render(const Diagnostic& diagnostic) const {
    const Code code = diagnostic.code;
    const std::string label = paint(severity_of(code) == Severity::error ? red : yellow,
                                    fmt::format("{}[{}]:", severity_name(code), name_of(code)));
    std::string text = passage(diagnostic.span, label, diagnostic.message);
    if (!diagnostic.hint.empty()) {
      text += fmt::format("  {} {}\n", paint(cyan, "help:"), safe_message(diagnostic.hint));
    }
    for (const Note& note : diagnostic.notes) {
      text += passage(note.span, paint(cyan, "note:"), note.message);
    }
    return text;
  }
};

}  // namespace

Excerpt excerpt_of(Span span, const Sources& sources) {
  const Span whole = sources.whole_line(span);
  const std::string_view line = sources.text(whole);
  const std::size_t begin = std::clamp(span.begin, whole.begin, whole.end) - whole.begin;
  std::size_t end =
      std::max<std::size_t>(begin, std::clamp(span.end, whole.begin, whole.end) - whole.begin);
  if (end - begin > longest_part) end = character_start(line, begin + longest_part);
  const std::size_t first = begin > longest_part ? character_start(line, begin - longest_part) : 0;
  const std::size_t last = character_start(line, end + longest_part);

  ShownLine shown;
  if (first > 0) shown.append_ascii(ellipsis);
  shown.append(line.substr(first, begin - first));
  const std::size_t indent = shown.cells;
  shown.append(line.substr(begin, end - begin));
  const std::size_t width = std::max<std::size_t>(1, shown.cells - indent);
  shown.append(line.substr(end, last - end));
  if (last < line.size()) shown.append_ascii(ellipsis);
  return {shown.text, std::string(indent, ' ') + "^" + std::string(width - 1, '~')};
}

// A profile that is used twice yields its errors twice.
std::vector<const Diagnostic*> in_reading_order(const Diagnostics& diagnostics) {
  std::set<std::tuple<Span, Code, std::string_view>> seen;
  std::vector<const Diagnostic*> ordered;
  for (const Diagnostic& diagnostic : diagnostics) {
    if (seen.emplace(diagnostic.span, diagnostic.code, diagnostic.message).second) {
      ordered.push_back(&diagnostic);
    }
  }
  std::ranges::stable_sort(ordered, {}, [](const Diagnostic* diagnostic) {
    return std::pair{diagnostic->span.source, diagnostic->span.begin};
  });
  return ordered;
}

std::string_view severity_name(Code code) {
  return severity_of(code) == Severity::error ? "error" : "warning";
}

std::string render_text(const Diagnostics& diagnostics, const Sources& sources, Colour colour) {
  const TextRenderer renderer{&sources, colour};
  std::string text;
  for (const Diagnostic* diagnostic : in_reading_order(diagnostics)) {
    text += renderer.render(*diagnostic);
  }
  return text;
}

}  // namespace policyc::compiler
