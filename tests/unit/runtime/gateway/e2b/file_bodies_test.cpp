#include "runtime/gateway/e2b/file_bodies.h"

#include <string>
#include <vector>

#include "runtime/gateway/e2b/wire.h"
#include "tests/unit/support.h"

namespace policyc::gateway::e2b {
namespace {

using Files = std::vector<std::pair<std::string, std::string>>;

Result<Files> files_in(std::string_view body, std::size_t piece_size) {
  Files files;
  const BodySource source = [&]() -> Result<std::string_view> {
    const std::string_view piece = body.substr(0, piece_size);
    body.remove_prefix(piece.size());
    return piece;
  };
  TRY(read_form("multipart/form-data; charset=utf-8; boundary=\"edge\"", source,
                {[&](const std::string& name) -> Result<> {
                   files.emplace_back(name, "");
                   return {};
                 },
                 [&](std::string_view piece) -> Result<> {
                   files.back().second += piece;
                   return {};
                 }}));
  return files;
}

constexpr std::string_view form =
    "--edge\r\nContent-Disposition: form-data; name=\"a; filename=b\"; filename=\"x/%22y%22; "
    "z\"\r\n\r\n"
    "one\r\n--edg\r\n\r\n--edge\r\ncontent-disposition: form-data; filename=empty\r\nContent-Type: "
    "a/b\r\n\r\n"
    "\r\n--edge--\r\n";

TEST_CASE("a form reads the same in pieces of any size") {
  const Files expected{{"x/\"y\"; z", "one\r\n--edg\r\n"}, {"empty", ""}};
  for (std::size_t size = 1; size <= form.size(); ++size)
    CHECK((files_in(form, size).value() == expected));
}

TEST_CASE("a form that is cut anywhere, or has an endless head, is refused") {
  for (std::size_t length = 0; length + 2 < form.size(); ++length)
    CHECK(!files_in(form.substr(0, length), 7));
  CHECK(files_in("--edge\r\n" + std::string(2 * part_head_limit, 'a'), 1000)
            .error()
            .message.contains("a head of over"));
}

TEST_CASE("a literal is ASCII, and means the same text") {
  const std::string text = "\"\\\n\x7f é 📊";
  const std::string literal = ascii_literal(text + "\xff");
  CHECK(std::ranges::all_of(literal, [](char letter) { return letter >= ' ' && letter <= '~'; }));
  CHECK((parse_json(literal).value() == Json(text + "\uFFFD")));
}

TEST_CASE("only one whole frame is a stream's request") {
  const std::string frame = rpc_frame(Json::Object{{"a", 1}});
  CHECK((unframed(frame).value() == R"({"a":1})"));
  for (const std::string& other :
       {frame.substr(0, 3), frame.substr(0, 8), frame + frame, "\1" + frame.substr(1)})
    CHECK(!unframed(other));
}

}  // namespace
}  // namespace policyc::gateway::e2b
