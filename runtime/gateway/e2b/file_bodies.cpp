#include "runtime/gateway/e2b/file_bodies.h"

#include <zlib.h>
#include <array>
#include <memory>

#include "runtime/base/text.h"

namespace policyc::gateway::e2b {
namespace {

// As RFC 2046 has it.
constexpr std::size_t boundary_length_limit = 70;

std::optional<std::string> parameter_of(std::string_view field, std::string_view name) {
  for (std::size_t at = field.find(';'); at != field.npos;) {
    const std::size_t equals = field.find('=', at);
    if (equals == field.npos) break;
    const bool is_quoted = field.substr(equals + 1).starts_with('"');
    const std::size_t start = equals + (is_quoted ? 2 : 1);
    const std::size_t end = field.find(is_quoted ? '"' : ';', start);
    if (to_lower_ascii(trim(field.substr(at + 1, equals - at - 1))) == name)
      return std::string(field.substr(start, end - start));
    at = field.find(';', end);
  }
  return std::nullopt;
}

// The HTML standard has a form escape these three in a file's name, and nothing else.
Result<std::string> file_name_in(std::string_view head) {
  for (const std::string_view line : split(head, '\n')) {
    if (!to_lower_ascii(line).starts_with("content-disposition:")) continue;
    std::string name = parameter_of(trim(line), "filename").value_or("");
    for (const auto& [escape, letter] : {std::pair{"%22", "\""}, {"%0D", "\r"}, {"%0A", "\n"}}) {
      for (std::size_t at = name.find(escape); at != name.npos; at = name.find(escape, at + 1))
        name.replace(at, 3, letter);
    }
    return name;
  }
  return fail("a part of the form has no Content-Disposition");
}

class FormReader {
 public:
  explicit FormReader(const BodySource& source) : source_(source) {}

  // Gives `add` all before the mark, and drops the mark.
  Result<> pass_until(std::string_view mark, const std::function<Result<>(std::string_view)>& add) {
    while (true) {
      const std::string_view rest = std::string_view(unread_).substr(start_);
      const std::size_t found = rest.find(mark);
      const std::size_t sure =
          found != rest.npos ? found : rest.size() - std::min(rest.size(), mark.size());
      if (sure > 0) TRY(add(rest.substr(0, sure)));
      start_ += sure + (found != rest.npos ? mark.size() : 0);
      if (found != rest.npos) return {};
      TRY(fill());
    }
  }

  Result<bool> is_at_end() {
    while (unread_.size() - start_ < 2) TRY(fill());
    return unread_.compare(start_, 2, "--") == 0;
  }

 private:
  Result<> fill() {
    const std::string_view piece = TRY(source_());
    if (piece.empty()) return fail("the form ends before its last boundary");
    unread_.erase(0, std::exchange(start_, 0));
    unread_ += piece;
    return {};
  }

  const BodySource& source_;
  std::string unread_ = "\r\n";  // so that the first boundary looks like the others
  std::size_t start_ = 0;
};

}  // namespace

Result<> read_form(std::string_view type, const BodySource& source, const FormSink& sink) {
  const std::string boundary = parameter_of(type, "boundary").value_or("");
  if (boundary.empty() || boundary.size() > boundary_length_limit)
    return fail("the form's boundary must have 1 to {} bytes", boundary_length_limit);
  FormReader reader(source);
  std::string head;
  const auto add_to_head = [&](std::string_view piece) -> Result<> {
    head += piece;
    return head.size() <= part_head_limit
               ? Result<>()
               : fail("a part of the form has a head of over {} bytes", part_head_limit);
  };
  TRY(reader.pass_until("\r\n--" + boundary, add_to_head));
  while (!TRY(reader.is_at_end())) {
    head.clear();
    TRY(reader.pass_until("\r\n\r\n", add_to_head));
    TRY(sink.begin_file(TRY(file_name_in(head))));
    TRY(reader.pass_until("\r\n--" + boundary, sink.add));
  }
  for (head.clear(); true;) {
    const std::string_view piece = TRY(source());
    if (piece.empty()) return {};
    TRY(add_to_head(piece));
  }
}

Result<> read_gzip(const BodySource& source,
                   const std::function<Result<>(std::string_view piece)>& add) {
  constexpr int gzip_only = MAX_WBITS + 16;
  z_stream stream{};
  if (inflateInit2(&stream, gzip_only) != Z_OK) return fail("cannot start to decompress");
  const std::unique_ptr<z_stream, int (*)(z_stream*)> owned(&stream, inflateEnd);
  int status = Z_OK;
  for (std::string_view piece = TRY(source()); !piece.empty(); piece = TRY(source())) {
    stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(piece.data()));
    stream.avail_in = static_cast<uInt>(piece.size());
    while (stream.avail_in > 0 || (stream.avail_out == 0 && status == Z_OK)) {
      if (status == Z_STREAM_END) inflateReset(&stream);
      std::array<char, 65536> buffer;  // NOLINT(*-member-init): only what is written is used
      stream.next_out = reinterpret_cast<Bytef*>(buffer.data());
      stream.avail_out = buffer.size();
      status = inflate(&stream, Z_NO_FLUSH);
      if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
        return fail("the body is not gzip");
      TRY(add({buffer.data(), buffer.size() - stream.avail_out}));
    }
  }
  return status == Z_STREAM_END ? Result<>() : fail("the gzip is cut short");
}

}  // namespace policyc::gateway::e2b
