#include "runtime/rules/redaction/secret_prints.h"

#include "runtime/base/base64.h"
#include "runtime/inspector/link/inspection.h"
#include "runtime/rules/redaction/redaction.h"
#include "tests/unit/support.h"

namespace policyc {
namespace {

using Names = std::set<std::string>;

constexpr const char* token = "tok/4f9c2e71+d8b35a60";

SecretPrints two_prints() {
  return fingerprints_of(Redactor({{"token", token}, {"short", "12345678"}}));
}

Names found_in(const std::string& text) {
  const SecretPrints prints = two_prints();
  PrintSearch search(prints);
  search.search(text);
  return search.found();
}

TEST_CASE("prints find a secret in its usual spellings, and nothing that only resembles it") {
  const std::string value = token;
  for (const std::string& text :
       {value, "a" + value + "b", encode_base64(value), encode_base64("a" + value + "b"),
        encode_base64("ab" + value), std::string("tok%2F4f9c2e71%2Bd8b35a60"),
        std::string("746f6b2f34663963326537312b6438623335613630")}) {
    CHECK_MESSAGE(found_in(text) == Names{"token"}, text);
  }
  CHECK(found_in(value + "12345678") == Names{"short", "token"});
  CHECK(found_in(value.substr(0, value.size() - 1)).empty());
  CHECK(found_in(value.substr(0, value.size() - 1) + "1 1234567").empty());
}

TEST_CASE("prints find a secret however its stream is cut") {
  const SecretPrints prints = two_prints();
  const std::string text = std::string(200, '.') + token + "..";
  for (std::size_t size = 1; size <= text.size(); ++size) {
    PrintSearch search(prints);
    std::string tail;
    for (std::size_t at = 0; at < text.size(); at += size)
      search.search_piece(text.substr(at, size), tail);
    CHECK_MESSAGE(search.found() == Names{"token"}, size);
  }
}

TEST_CASE("the inspector is told no spelling of a secret, and no print that another job has") {
  const std::string task = encode_inspection_task({.prints = two_prints()});
  CHECK(task.contains("token"));
  for (const SecretValue& spelling : Redactor({SecretValue{"token", token}}).spellings())
    CHECK(!task.contains(spelling.value));
  CHECK(two_prints().prints.front().digest != two_prints().prints.front().digest);
  CHECK(fingerprints_of(Redactor()).empty());
}

}  // namespace
}  // namespace policyc
