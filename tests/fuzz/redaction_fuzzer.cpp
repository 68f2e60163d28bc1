#include <algorithm>

#include "runtime/rules/redaction/redaction.h"
#include "runtime/rules/redaction/secret_prints.h"
#include "tests/fuzz/fuzz.h"

namespace policyc {
namespace {

// The secret is put in the middle of the text, which arrives `step` bytes at a time.
void require_masked(Redactor stream, std::string_view around, std::string_view secret,
                    std::size_t step) {
  const std::size_t middle = around.size() / 2;
  const std::string text = std::string(around).insert(middle, secret);
  const SecretPrints prints = fingerprints_of(stream);
  PrintSearch search(prints);
  std::string clean;
  std::string tail;
  for (std::size_t at = 0; at < text.size(); at += step) {
    stream.feed(text.substr(at, step), clean);
    search.search_piece(text.substr(at, step), tail);
  }
  stream.finish(clean);
  const auto is_kept_or_masked = [](char was, char is) { return is == was || is == '*'; };
  require(std::ranges::equal(text, clean, is_kept_or_masked), "masking moves no byte");
  const std::size_t start = middle + secret.find_first_not_of(' ');
  require(clean.find_first_not_of('*', start) >= middle + secret.size(),
          "a secret is masked whole");
  require(!stream.found().empty() && !search.found().empty(), "a secret is noticed");
}

}  // namespace

// The input is a line with a secret, and then a text.
void fuzz(std::string_view input) {
  const std::string secret(input.substr(0, input.find_first_of("\r\n")));
  if (secret.size() < shortest_secret || secret.size() > 64 || secret.starts_with(' ')) return;
  const std::string_view text = input.substr(secret.size(), 512);
  const Redactor redactor({{"name", secret}});
  const std::size_t step = 1 + input.size() % 61;
  require_masked(redactor, text, secret, step);
  // An encoded secret is a word of its own: a "%" before it would make it spell something else.
  const std::vector<SecretValue> spellings = redactor.spellings();
  require_masked(redactor, text, " " + spellings[input.size() % spellings.size()].value, step);
}

}  // namespace policyc
