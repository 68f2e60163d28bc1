#include "runtime/net/parser.h"

#include <algorithm>
#include <charconv>
#include <utility>

namespace policyc::net {
namespace {

// These take something from the start of `text`, and say whether it was there.
bool take_letter(std::string_view& text, char letter) {
  if (!after_blanks(text).starts_with(letter)) return false;
  text = after_blanks(after_blanks(text).substr(1));
  return true;
}

bool take_token(std::string_view& text) {
  const auto length = std::ranges::find_if_not(text, is_token_letter) - text.begin();
  text.remove_prefix(static_cast<std::size_t>(length));
  return length > 0;
}

bool take_quoted(std::string_view& text) {
  if (!text.starts_with('"')) return false;
  std::size_t at = 1;
  while (at < text.size() && text[at] != '"') at += text[at] == '\\' ? 2U : 1U;
  if (at >= text.size()) return false;
  text.remove_prefix(at + 1);
  return true;
}

bool are_extensions(std::string_view text, const Syntax& syntax) {
  if (!is_field_text(text)) return false;
  if (syntax.is_tolerant) return after_blanks(text).empty() || take_letter(text, ';');
  while (take_letter(text, ';')) {
    if (!take_token(text)) return false;
    if (take_letter(text, '=') && !take_token(text) && !take_quoted(text)) return false;
  }
  return text.empty();
}

constexpr Syntax request_syntax{false, head_size_limit, field_count_limit};
constexpr Syntax response_syntax{true, response_head_size_limit, response_field_count_limit};

}  // namespace

BodyReader BodyReader::of_length(std::uint64_t length) {
  BodyReader reader(length == 0 ? Stage::done : Stage::sized);
  reader.left_ = length;
  return reader;
}

BodyReader BodyReader::of_chunks(const Syntax& syntax) {
  BodyReader reader(Stage::chunk_line);
  reader.syntax_ = syntax;
  return reader;
}

BodyReader BodyReader::until_close() { return BodyReader(Stage::open); }

Result<BodyStep> BodyReader::read(std::string_view input) {
  if (input.empty()) return BodyStep{};
  switch (stage_) {
    case Stage::sized:
      return read_counted(input, Stage::done);
    case Stage::open:
      return BodyStep{input.size(), input};
    case Stage::chunk_line:
      return read_chunk_line(input);
    case Stage::chunk:
      return read_counted(input, Stage::chunk_end);
    case Stage::chunk_end:
      return read_chunk_end(input);
    case Stage::trailers:
      return read_trailers(input);
    case Stage::done:
      break;
  }
  return BodyStep{};
}

Result<> BodyReader::end_of_input() {
  if (stage_ == Stage::open) stage_ = Stage::done;
  if (!is_done()) return fail("the connection closed before the end of the body");
  return {};
}

BodyStep BodyReader::read_counted(std::string_view input, Stage next) {
  const std::string_view piece = input.substr(0, left_);
  left_ -= piece.size();
  if (left_ == 0) stage_ = next;
  return {piece.size(), piece};
}

Result<BodyStep> BodyReader::read_chunk_line(std::string_view input) {
  const std::size_t end = input.substr(0, syntax_.size_limit).find('\n', scanned_);
  if (end == std::string_view::npos) {
    scanned_ = input.size();
    if (scanned_ < syntax_.size_limit) return BodyStep{};
    return fail("a chunk's header is longer than {} bytes", syntax_.size_limit);
  }
  const std::string_view line = TRY(without_return(input.substr(0, end), syntax_));
  const auto [rest, error] = std::from_chars(line.begin(), line.end(), left_, 16);
  if (error != std::errc() || !are_extensions({rest, line.end()}, syntax_))
    return fail("a chunk's header is malformed");
  scanned_ = 0;
  stage_ = left_ == 0 ? Stage::trailers : Stage::chunk;
  return BodyStep{end + 1};
}

Result<BodyStep> BodyReader::read_chunk_end(std::string_view input) {
  if (input == "\r") return BodyStep{};
  const bool is_bare = syntax_.is_tolerant && input.starts_with('\n');
  if (!is_bare && !input.starts_with("\r\n")) return fail("a chunk does not end where it says");
  stage_ = Stage::chunk_line;
  return BodyStep{is_bare ? 1U : 2U};
}

Result<BodyStep> BodyReader::read_trailers(std::string_view input) {
  const std::size_t length =
      TRY(within("its trailers", find_end_of_section(input, scanned_, syntax_)));
  if (length == 0) return BodyStep{};
  trailers_ = TRY(within("its trailers", parse_fields(input.substr(0, length), syntax_)));
  stage_ = Stage::done;
  return BodyStep{length};
}

Result<std::size_t> MessageParser::read_head(std::string_view input) {
  const bool is_request = kind_ == MessageKind::request;
  const Syntax& syntax = is_request ? request_syntax : response_syntax;
  if (scanned_ == 0) {
    const std::size_t end = input.substr(0, syntax.size_limit).find('\n');
    if (end != std::string_view::npos && !input.substr(0, end).contains("HTTP/"))
      return fail("it is not HTTP");
  }
  const std::size_t length = TRY(find_end_of_section(input, scanned_, syntax));
  if (length == 0) return 0;

  const bool may_have_body = kind_ != MessageKind::response_without_body;
  if (is_request) {
    TRY(parse_request_head(input.substr(0, length), syntax, head_));
  } else {
    head_ = TRY(parse_response_head(input.substr(0, length), syntax, may_have_body));
  }
  if (!is_request && (!may_have_body || is_bodiless_status(head_.status))) {
    body_ = BodyReader::of_length(0);
  } else if (head_.is_chunked) {
    body_ = BodyReader::of_chunks(syntax);
  } else if (is_request || head_.content_length) {
    body_ = BodyReader::of_length(head_.content_length.value_or(0));
  }
  return length;
}

}  // namespace policyc::net
