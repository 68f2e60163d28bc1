#include "compiler/diagnostics/render.h"
#include "compiler/diagnostics/suggest.h"
#include "tests/unit/support.h"

namespace policyc::compiler {
namespace {

// One source, with a span over the first `word` in it.
struct Marked {
  Marked(const std::string& text, const std::string& word) {
    const auto begin = static_cast<std::uint32_t>(text.find(word));
    span = {sources.add("a.policy", text), begin, static_cast<std::uint32_t>(begin + word.size())};
  }

  [[nodiscard]] std::string excerpt() const {
    const Excerpt shown = excerpt_of(span, sources);
    return shown.line + "\n" + shown.underline;
  }

  Sources sources;
  Span span;
};

TEST_CASE("a position counts characters, whatever the line ending or byte-order mark") {
  const Marked first("\xEF\xBB\xBFone\r\n", "one");
  CHECK(first.sources.position(first.span) == Position{1, 1});
  CHECK(first.excerpt() == "one\n^~~");
  const Marked later("one\r\n\té two", "two");
  CHECK(later.sources.position(later.span) == Position{2, 4});
}

TEST_CASE("a place at or beyond the end is on the last line") {
  // LLVM's line table has a form for each size of text.
  for (const std::uint32_t size : {1U, 255U, 256U, 65'535U, 65'536U}) {
    Sources sources;
    const SourceId source = sources.add("a.policy", std::string(size - 1, 'x') + "\n");
    CHECK(sources.position({source, size - 1}) == Position{1, size});
    CHECK(sources.whole_line({source, size - 1}) == Span{source, 0, size - 1});
    CHECK(sources.position({source, size + 9}) == Position{2, 1});
    CHECK(sources.whole_line({source, size}) == Span{source, size, size});
  }
  Sources sources;
  const SourceId empty = sources.add("", "");
  CHECK(sources.whole_line({empty}) == Span{empty, 0, 0});
}

TEST_CASE("a column is right far along a line") {
  std::string line = "\n";
  for (int count = 0; count < 1000; ++count) line += "é";
  const Marked marked(line + "here", "here");
  CHECK(marked.sources.position(marked.span) == Position{2, 1001});
}

TEST_CASE("the caret stays under its word") {
  CHECK(Marked("\ta\tword", "word").excerpt() == "    a   word\n        ^~~~");
  CHECK(Marked("日本 語", "語").excerpt() == "日本 語\n     ^~");
  CHECK(Marked("e\u0301😀 word", "word").excerpt() == "e\u0301😀 word\n    ^~~~");
  CHECK(Marked("\x1b\xff word", "word").excerpt() == "\\x1b\\xff word\n         ^~~~");
  CHECK(Marked("one two\nthree", "two\nthree").excerpt() == "one two\n    ^~~");
}

TEST_CASE("a long line is cut around the span") {
  const std::string padding(100'000, 'x');
  const std::string kept(100, 'x');
  CHECK(Marked(padding + "word" + padding, "word").excerpt() ==
        "..." + kept + "word" + kept + "...\n" + std::string(103, ' ') + "^~~~");
}

TEST_CASE("a span at or past the end of the text is shown at the end") {
  Sources sources;
  const SourceId source = sources.add("a.policy", "ab");
  CHECK(excerpt_of({source, 9, 12}, sources).underline == "  ^");
  CHECK(sources.text(Span{source, 9, 12}).empty());
  CHECK(excerpt_of({sources.add("empty", ""), 0, 0}, sources).underline == "^");
}

TEST_CASE("a diagnostic is printed once, with its hint and notes, and its text stays text") {
  const Marked marked("one\n  two\n", "two");
  const Diagnostic error{Code::mount_conflict,
                         marked.span,
                         "saw \x1b[2J",
                         "fix it",
                         {{{marked.span.source, 0, 3}, "first"}}};
  CHECK(render_text({error, error}, marked.sources) ==
        "a.policy:2:3: error[mount-conflict]: saw \\x1b[2J\n  two\n  ^~~\n  help: fix it\n"
        "a.policy:1:1: note: first\none\n^~~\n");
  CHECK(render_text({error}, marked.sources, Colour::on).contains("\x1b[1;31merror"));
  CHECK(render_text({{Code::nothing_to_run, {}, "no place"}}, marked.sources) ==
        "warning[nothing-to-run]: no place\n");
}

TEST_CASE("only a near name is suggested") {
  const std::vector<std::string> names{"time", "memory", "cpu", "log", "EPERM"};
  CHECK(closest_name("memroy", names) == "memory");
  CHECK(closest_name("tmie", names) == "time");
  CHECK(closest_name("eperm", names) == "EPERM");
  CHECK(closest_name("banana", names) == std::nullopt);
  CHECK(did_you_mean("cpus", names) == "did you mean `cpu`?");
  CHECK(did_you_mean("x", names, "no idea") == "no idea");
}

}  // namespace
}  // namespace policyc::compiler
