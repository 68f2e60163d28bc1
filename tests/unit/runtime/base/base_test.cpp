#include "tests/unit/support.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "runtime/base/file.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

namespace policyc {
namespace {

using namespace std::string_literals;

TEST_CASE("UTF-8 is decoded strictly") {
  for (const char32_t value :
       {U'\0', U'\x7f', U'\x80', U'\u07ff', U'\u0800', U'\uffff', U'\U00010000', U'\U0010ffff'}) {
    std::string text;
    append_utf8(text, value);
    CHECK((decode_utf8(text)->value == value && decode_utf8(text)->length == text.size()));
  }
  for (const char* bad :
       {"\x80", "\xc0\x80", "\xe0\x9f\xbf", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xe2\x82"}) {
    CHECK(find_invalid_utf8("ok"s + bad) == 2);
  }
}

TEST_CASE("printable text cannot control a terminal") {
  CHECK(printable("a\x1b[2J\r\n\xc2\x9b\xff é") == "a\\x1b[2J\\x0d\\n\\u{9b}\\xff é");
  std::string reversed;
  append_utf8(reversed, 0x202e);
  CHECK(printable(reversed) == "\\u{202e}");
  CHECK(printable_lines("a\r\n\tb\rc") == "a\n\tb\\x0dc");
  CHECK(shell_words({"a", "", "b c", "it's", "x\ny'"}) == R"(a '' 'b c' 'it'\''s' $'x\ny\'')");
  CHECK(shortened("aéb", 2) == "a…");
}

TEST_CASE("saved text reads as clean text") {
  CHECK(from_saved_text("\xef\xbb\xbf{}") == "{}");
  CHECK(from_saved_text("\xff\xfe{\0\x3d\xd8\x00\xde"s) == "{\U0001f600");
  CHECK(from_saved_text("\xfe\xff\0{"s) == "{");
}

TEST_CASE("paths") {
  CHECK(normalise_path("//a/./b/../c/") == "/a/c");
  CHECK(normalise_path("/../a") == "/a");
  CHECK(normalise_path("a/../../b") == "../b");
  CHECK((is_within("/a/b", "/a") && is_within("/a", "/") && !is_within("/ab", "/a")));
  CHECK(
      (!is_normal_relative("a/../b") && !is_normal_relative("/a") && !is_normal_relative("a\0b"s)));
  CHECK((parent_path("/a") == "/" && parent_path("a") == "." && base_name("a") == "a"));
}

TEST_CASE("quantities are written and read exactly") {
  CHECK(to_string(mebibytes(256)) == "256MiB");
  CHECK(to_string(Size{1025}) == "1025B");
  CHECK(must(parse_duration("5min")) == seconds(300));
  CHECK(error_of(parse_duration("5m")).contains("not a duration"));
  CHECK(!parse_duration("99999999999999999h"));
  CHECK(must(parse_timestamp("2001-09-09T01:46:40.007Z")) ==
        Timestamp(Duration(1'000'000'000'007)));
  CHECK(!parse_timestamp("2001-02-30T01:46:40.007Z"));
  for (const char* bad : {"2001-00-01T01:46:40.007Z", "2001-13-01T01:46:40.007Z",
                          "2001-01-01T24:00:00.000Z", "1969-12-31T23:59:59.999Z"})
    CHECK(!parse_timestamp(bad));
  for (const char* good :
       {"1970-01-01T00:00:00.000Z", "2400-02-29T12:00:00.000Z", "9999-12-31T23:59:59.999Z"})
    CHECK(to_string(must(parse_timestamp(good))) == good);
}

TEST_CASE("the longest duration overflows neither a time nor a deadline") {
  constexpr Duration longest(largest_quantity);
  CHECK(to_string(Timestamp(longest)) == "287396-10-12T08:59:00.991Z");
  CHECK(time_until(monotonic_time() + longest) > longest / 2);
  CHECK(time_until(monotonic_time() - longest) == Duration::zero());
}

TEST_CASE("a remedy follows its message") {
  CHECK(fail("no").error().text() == "no");
  CHECK(with_remedy(fail("no"), "retry").error().text() == "no. To fix that, retry");
  CHECK(with_advice(fail("no"), "retry").error().text() == "no; retry");
}

TEST_CASE("files") {
  TemporaryFolder folder;
  const std::string file = folder.write("a/b", "four");
  CHECK(must(read_file(file, {4})) == "four");
  CHECK(read_file(file, {3}).error().system_code == EFBIG);
  CHECK(read_file("/dev/zero", kibibytes(64)).error().system_code == EFBIG);
  CHECK(create_file(file, "new").error().system_code == EEXIST);
  CHECK(must(list_folder(folder.path() + "/a")) == std::vector<std::string>{"b"});

  REQUIRE(symlink("a", (folder.path() + "/link").c_str()) == 0);
  const Fd top = must(open_file(folder.path(), O_PATH));
  CHECK(open_beneath(top.get(), "a/b", O_RDONLY).has_value());
  CHECK(!open_beneath(top.get(), "link/b", O_RDONLY));
  CHECK(!open_beneath(top.get(), "..", O_RDONLY));
  must(remove_tree(folder.path() + "/link"));
  CHECK(path_exists(file));
}

}  // namespace
}  // namespace policyc
