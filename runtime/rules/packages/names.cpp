#include "runtime/rules/packages/names.h"

#include <algorithm>
#include <cctype>

#include "runtime/base/text.h"
#include "runtime/rules/network/url_path.h"
#include "runtime/rules/packages/versions.h"

namespace policyc {
namespace {

// npm's own limit. PyPI has none.
constexpr std::size_t longest_package_name = 214;

bool is_name_letter(char letter, std::string_view marks) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || marks.contains(letter);
}

bool is_npm_segment(std::string_view text) {
  return !text.empty() && !text.starts_with('.') && text != "-" &&
         std::ranges::all_of(text, [](char letter) { return is_name_letter(letter, "-._~!'()"); });
}

bool is_npm_name(std::string_view name) {
  if (!name.starts_with('@')) return is_npm_segment(name) && !name.starts_with('_');
  const auto parts = split(name.substr(1), '/');
  return parts.size() == 2 && std::ranges::all_of(parts, is_npm_segment);
}

std::optional<std::string> pypi_name(std::string_view written) {
  std::string name;
  for (const char letter : to_lower_ascii(written)) {
    if (!is_name_letter(letter, "-._")) return std::nullopt;
    const bool is_mark = !is_name_letter(letter, "");
    if (!is_mark || !name.ends_with('-')) name += is_mark ? '-' : letter;
  }
  if (name.empty() || name.starts_with('-') || name.ends_with('-')) return std::nullopt;
  return name;
}

std::string percent_encoded(std::string_view text) {
  std::string encoded;
  for (const char letter : text) {
    encoded += is_name_letter(letter, "-._~/")
                   ? std::string(1, letter)
                   : fmt::format("%{:02X}", static_cast<unsigned char>(letter));
  }
  return encoded;
}

}  // namespace

std::optional<std::string> package_name(Ecosystem ecosystem, std::string_view written) {
  if (written.size() > longest_package_name) return std::nullopt;
  if (ecosystem == Ecosystem::pypi) return pypi_name(written);
  return is_npm_name(written) ? std::optional<std::string>(written) : std::nullopt;
}

// The start of a name is good if a letter, or the rest of a scoped name, makes a name of it.
std::optional<std::string> package_pattern(Ecosystem ecosystem, std::string_view written) {
  if (!written.ends_with('*')) return package_name(ecosystem, written);
  const std::string start(written.substr(0, written.size() - 1));
  for (const std::string_view rest : {"x", "x/x"}) {
    if (const auto name = package_name(ecosystem, start + std::string(rest)))
      return name->substr(0, name->size() - rest.size()) + "*";
  }
  return std::nullopt;
}

bool pattern_covers(std::string_view pattern, std::string_view other) {
  return pattern.ends_with('*') ? other.starts_with(pattern.substr(0, pattern.size() - 1))
                                : pattern == other;
}

const std::string* first_uncovered(const std::vector<std::string>& names,
                                   const std::vector<std::string>& patterns) {
  const auto found = std::ranges::find_if(names, [&](const std::string& name) {
    return std::ranges::none_of(patterns,
                                [&](auto& pattern) { return pattern_covers(pattern, name); });
  });
  return found == names.end() ? nullptr : &*found;
}

Result<> judge_package_name(const PackageRule& rule, const std::string& name) {
  // Some npm registries ignore letter case, so a `deny` does too.
  for (const std::string& pattern : rule.deny) {
    if (pattern_covers(to_lower_ascii(pattern), to_lower_ascii(name)))
      return fail("{} is denied by \"{}\" in `deny` of packages `{}`", name, pattern, rule.name);
  }
  const auto covers_it = [&](const std::string& pattern) { return pattern_covers(pattern, name); };
  if (rule.allow.empty() || std::ranges::any_of(rule.allow, covers_it)) return {};
  return fail("{} is not in `allow` of packages `{}`", name, rule.name);
}

std::string purl_of(const PackageId& package) {
  return fmt::format("pkg:{}/{}{}{}", to_string(package.ecosystem), percent_encoded(package.name),
                     package.version.empty() ? "" : "@", percent_encoded(package.version));
}

Result<PackageId> parse_purl(std::string_view text) {
  const std::string_view plain = text.substr(0, text.find_first_of("?#"));
  for (const Ecosystem ecosystem : {Ecosystem::npm, Ecosystem::pypi}) {
    const std::string start = fmt::format("pkg:{}/", to_string(ecosystem));
    if (to_lower_ascii(plain.substr(0, start.size())) != start) continue;
    const std::string rest = percent_decoded(plain.substr(start.size()));
    const std::size_t sign = rest.find('@', 1);
    const auto name = package_name(ecosystem, std::string_view(rest).substr(0, sign));
    const std::string version = sign == std::string::npos ? "" : rest.substr(sign + 1);
    if (name && (sign == std::string::npos || Version::parse(ecosystem, version)))
      return PackageId{ecosystem, *name, version};
  }
  return fail("`{}` is not a purl such as pkg:npm/left-pad or pkg:pypi/requests@2.32.0",
              shortened(text, 100));
}

bool is_same_package(const PackageId& wanted, const PackageId& package) {
  return wanted.ecosystem == package.ecosystem && wanted.name == package.name &&
         (wanted.version.empty() || Version::parse(wanted.ecosystem, wanted.version) ==
                                        Version::parse(package.ecosystem, package.version));
}

}  // namespace policyc
