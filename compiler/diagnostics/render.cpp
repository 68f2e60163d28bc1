#include "compiler/diagnostics/render.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "compiler/diagnostics/excerpt.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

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
