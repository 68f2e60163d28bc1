#include "runtime/rules/packages/versions.h"

#include <algorithm>
#include <cctype>

#include "runtime/base/text.h"

namespace policyc {
namespace {

// So that the length of any number fits in a byte.
constexpr std::size_t longest_version = 255;

struct SortKey {
  std::string bytes;
  bool is_prerelease = false;
};

bool is_number(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

bool is_word(std::string_view text, std::string_view marks) {
  return !text.empty() && std::ranges::all_of(text, [&](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 || marks.contains(letter);
  });
}

// Of two numbers, the longer is the larger.
std::string number_key(std::string_view digits) {
  digits.remove_prefix(std::min(digits.find_first_not_of('0'), digits.size()));
  return static_cast<char>(digits.size()) + std::string(digits);
}

std::optional<SortKey> semantic_key(std::string_view text) {
  const std::size_t dash = text.find('-');
  auto numbers = split(text.substr(0, dash), '.');
  if (numbers.size() > 3 || !std::ranges::all_of(numbers, is_number)) return std::nullopt;
  numbers.resize(3);
  SortKey key{.is_prerelease = dash != std::string_view::npos};
  for (const std::string_view number : numbers) key.bytes += number_key(number);
  key.bytes += key.is_prerelease ? '0' : '1';
  if (!key.is_prerelease) return key;
  for (const std::string_view part : split(text.substr(dash + 1), '.')) {
    if (!is_word(part, "-")) return std::nullopt;
    key.bytes += is_number(part) ? '0' + number_key(part) : '1' + std::string(part) + '\0';
  }
  return key;
}

// [N!]N(.N)*[{a|b|rc}N][.postN][.devN], in all the spellings that PEP 440 accepts.
class PythonVersionReader {
 public:
  explicit PythonVersionReader(std::string_view text) : rest_(text) {}

  std::optional<SortKey> read() {
    std::string key = number_key("");
    if (const std::size_t mark = rest_.find('!'); mark != std::string_view::npos) {
      key = number_key(digits());
      if (mark == 0 || !skip("!")) return std::nullopt;
    }
    if (!starts_with_digit(0)) return std::nullopt;
    key += release();
    std::string early = labelled({"alpha", "a"}, 'a');
    if (early.empty()) early = labelled({"beta", "b"}, 'b');
    if (early.empty()) early = labelled({"preview", "pre", "rc", "c"}, 'c');
    const std::string post = rest_.starts_with('-') && starts_with_digit(1) && skip("-")
                                 ? '1' + number_key(digits())
                                 : labelled({"post", "rev", "r"}, '1');
    const std::string development = labelled({"dev"}, '0');
    if (!rest_.empty()) return std::nullopt;
    // 1.0.dev0 comes before 1.0a0, and 1.0 after 1.0rc0.
    const char* no_early = post.empty() && !development.empty() ? "0" : "z";
    key += (early.empty() ? no_early : early) + (post.empty() ? "0" : post) +
           (development.empty() ? "1" : development);
    return SortKey{key, !early.empty() || !development.empty()};
  }

 private:
  // Zeros at the end do not count: 1.0 is 1.0.0.
  std::string release() {
    std::string key;
    std::size_t significant = 0;
    do {
      const std::string number = number_key(digits());
      key += '1' + number;
      if (number.size() > 1) significant = key.size();
    } while (starts_with_digit(1) && skip("."));
    return key.substr(0, significant) + '0';
  }

  // Empty if none of the labels comes next.
  std::string labelled(std::initializer_list<std::string_view> labels, char rank) {
    const std::string_view start = rest_;
    skip_separator();
    if (std::ranges::none_of(labels, [&](std::string_view label) { return skip(label); })) {
      rest_ = start;
      return "";
    }
    skip_separator();
    return rank + number_key(digits());
  }

  void skip_separator() { std::ignore = skip(".") || skip("-") || skip("_"); }

  bool skip(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  [[nodiscard]] bool starts_with_digit(std::size_t offset) const {
    return offset < rest_.size() && is_number(rest_.substr(offset, 1));
  }

  std::string_view digits() {
    const std::string_view taken = rest_.substr(0, rest_.find_first_not_of("0123456789"));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view rest_;
};

}  // namespace

std::optional<Version> Version::parse(Ecosystem ecosystem, std::string_view text) {
  if (text.size() > longest_version) return std::nullopt;
  if (const std::size_t plus = text.find('+'); plus != std::string_view::npos) {
    if (!is_word(text.substr(plus + 1), "-._")) return std::nullopt;
    text = text.substr(0, plus);
  }
  if (text.starts_with('v') || text.starts_with('V')) text.remove_prefix(1);
  const auto key = ecosystem == Ecosystem::npm ? semantic_key(text)
                                               : PythonVersionReader(to_lower_ascii(text)).read();
  if (!key) return std::nullopt;
  return Version(key->bytes, key->is_prerelease);
}

}  // namespace policyc
