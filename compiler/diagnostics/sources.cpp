#include "compiler/diagnostics/sources.h"

#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/SourceMgr.h>

#include <algorithm>
#include <new>
#include <optional>
#include <utility>
#include <vector>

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

// A SourceId is the number that `manager` gave the buffer. Its own columns count bytes, and it
// finds them by walking the line, so they are not used.
struct Sources::Buffers {
  llvm::SourceMgr manager;
  // For each buffer, running totals by which a column on a very long line is found at once.
  std::vector<std::vector<std::uint32_t>> characters_before_block;

  [[nodiscard]] const auto& find(SourceId source) const {
    const std::uint32_t number = std::to_underlying(source);
    if (number == 0 || number > manager.getNumBuffers())
      broken_invariant("a span points into no source");
    return manager.getBufferInfo(number);
  }

  [[nodiscard]] std::string_view text(SourceId source) const {
    return find(source).Buffer->getBuffer();
  }

  // Where `span` begins: after a byte-order mark, and not beyond the end.
  [[nodiscard]] std::uint32_t start_of(Span span) const {
    const std::string_view all = text(span.source);
    const std::size_t first = all.starts_with(byte_order_mark) ? byte_order_mark.size() : 0;
    return static_cast<std::uint32_t>(std::clamp<std::size_t>(span.begin, first, all.size()));
  }

  // Nothing beyond the last line.
  [[nodiscard]] std::optional<std::uint32_t> line_start(SourceId source, std::uint32_t line) const {
    const char* start = find(source).getPointerForLineNumber(line);
    if (start == nullptr) return std::nullopt;
    return start_of({source, static_cast<std::uint32_t>(start - text(source).data())});
  }

  [[nodiscard]] std::uint32_t characters_before(SourceId source, std::uint32_t offset) const {
    const std::size_t block = offset / block_size;
    return characters_before_block[std::to_underlying(source) - 1][block] +
           count_characters(text(source).substr(block * block_size, offset % block_size));
  }
};

Sources::Sources() : buffers_(std::make_unique<Buffers>()) {}
Sources::Sources(Sources&& other) noexcept = default;
Sources& Sources::operator=(Sources&& other) noexcept = default;
Sources::~Sources() = default;

SourceId Sources::add(std::string_view name, std::string_view text) {
  std::vector<std::uint32_t>& totals = buffers_->characters_before_block.emplace_back();
  std::uint32_t total = 0;
  for (std::size_t start = 0; start <= text.size(); start += block_size) {
    totals.push_back(total);
    total += count_characters(text.substr(start, block_size));
  }
  auto buffer = llvm::MemoryBuffer::getMemBufferCopy(text, name);
  if (!buffer) throw std::bad_alloc();
  return SourceId{buffers_->manager.AddNewSourceBuffer(std::move(buffer), {})};
}

std::optional<SourceId> Sources::find(std::string_view wanted) const {
  for (std::uint32_t number = 1; number <= buffers_->manager.getNumBuffers(); ++number) {
    if (name(SourceId{number}) == wanted) return SourceId{number};
  }
  return std::nullopt;
}

std::string_view Sources::name(SourceId source) const {
  return buffers_->find(source).Buffer->getBufferIdentifier();
}

std::string_view Sources::text(SourceId source) const { return buffers_->text(source); }

std::string_view Sources::text(Span span) const {
  const std::string_view all = text(span.source);
  if (span.begin >= std::min<std::size_t>(span.end, all.size())) return {};
  return all.substr(span.begin, span.end - span.begin);
}

std::uint32_t Sources::line(Span span) const {
  const char* start = text(span.source).data() + buffers_->start_of(span);
  return buffers_->find(span.source).getLineNumber(start);
}

Position Sources::position(Span span) const {
  const std::uint32_t before = buffers_->characters_before(span.source, buffers_->start_of(span)) -
                               buffers_->characters_before(span.source, whole_line(span).begin);
  return {.line = line(span), .column = before + 1};
}

Span Sources::whole_line(Span span) const {
  const std::string_view all = text(span.source);
  const std::uint32_t number = line(span);
  const std::uint32_t begin = *buffers_->line_start(span.source, number);
  const auto next = buffers_->line_start(span.source, number + 1);
  std::uint32_t end = next ? *next - 1 : static_cast<std::uint32_t>(all.size());
  if (end > begin && all[end - 1] == '\r') --end;
  return {span.source, begin, end};
}

}  // namespace policyc::compiler
