#include "compiler/diagnostics/sources.h"

#include <algorithm>
#include <utility>

#include "runtime/base/result.h"

namespace policyc::compiler {
namespace {

constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
constexpr std::size_t block_size = 256;

std::uint32_t count_characters(std::string_view text) {
  const auto starts_character = [](char byte) { return (byte & 0xC0) != 0x80; };
  return static_cast<std::uint32_t>(std::ranges::count_if(text, starts_character));
}

}  // namespace

struct Sources::Source {
  std::string name;
  std::string text;
  std::vector<std::uint32_t> line_starts{};
  // Running totals, so that a column on a very long line is found without walking the line.
  std::vector<std::uint32_t> characters_before_block{};

  void index() {
    const std::string_view view = text;
    line_starts.push_back(view.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
    for (auto end = view.find('\n'); end != std::string_view::npos;
         end = view.find('\n', end + 1)) {
      line_starts.push_back(static_cast<std::uint32_t>(end + 1));
    }
    std::uint32_t total = 0;
    for (std::size_t start = 0; start <= view.size(); start += block_size) {
      characters_before_block.push_back(total);
      total += count_characters(view.substr(start, block_size));
    }
  }

  [[nodiscard]] std::uint32_t inside(std::uint32_t offset) const {
    return std::clamp(offset, line_starts.front(), static_cast<std::uint32_t>(text.size()));
  }

  [[nodiscard]] std::uint32_t characters_before(std::uint32_t offset) const {
    const std::size_t block = offset / block_size;
    return characters_before_block[block] +
           count_characters(std::string_view(text).substr(block * block_size, offset % block_size));
  }
};

Sources::Sources() = default;
Sources::Sources(Sources&& other) noexcept = default;
Sources& Sources::operator=(Sources&& other) noexcept = default;
Sources::~Sources() = default;

SourceId Sources::add(std::string name, std::string text) {
  sources_.push_back(std::make_unique<Source>(std::move(name), std::move(text)));
  sources_.back()->index();
  return static_cast<SourceId>(sources_.size());
}

const Sources::Source& Sources::find(SourceId source) const {
  const std::size_t number = std::to_underlying(source);
  if (number == 0 || number > sources_.size()) broken_invariant("a span points into no source");
  return *sources_[number - 1];
}

std::string_view Sources::name(SourceId source) const { return find(source).name; }

std::string_view Sources::text(SourceId source) const { return find(source).text; }

std::string_view Sources::text(Span span) const {
  const std::string_view all = text(span.source);
  if (span.begin >= std::min<std::size_t>(span.end, all.size())) return {};
  return all.substr(span.begin, span.end - span.begin);
}

std::uint32_t Sources::line(Span span) const {
  const Source& source = find(span.source);
  const auto next = std::ranges::upper_bound(source.line_starts, source.inside(span.begin));
  return static_cast<std::uint32_t>(next - source.line_starts.begin());
}

Position Sources::position(Span span) const {
  const Source& source = find(span.source);
  const std::uint32_t number = line(span);
  const std::uint32_t before = source.characters_before(source.inside(span.begin)) -
                               source.characters_before(source.line_starts[number - 1]);
  return {.line = number, .column = before + 1};
}

Span Sources::whole_line(Span span) const {
  const Source& source = find(span.source);
  const std::uint32_t number = line(span);
  const std::uint32_t begin = source.line_starts[number - 1];
  std::uint32_t end = number < source.line_starts.size()
                          ? source.line_starts[number] - 1
                          : static_cast<std::uint32_t>(source.text.size());
  if (end > begin && source.text[end - 1] == '\r') --end;
  return {span.source, begin, end};
}

}  // namespace policyc::compiler
