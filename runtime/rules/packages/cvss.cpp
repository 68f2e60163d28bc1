#include "runtime/rules/packages/cvss.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "runtime/base/text.h"

namespace policyc {
namespace {

// The weight of the letter that follows "NAME:", or NaN.
double weight_of(std::string_view vector, std::string_view name, std::string_view letters,
                 std::array<double, 4> weights) {
  for (const std::string_view metric : split(vector, '/')) {
    if (metric.size() != name.size() + 2 || !metric.starts_with(name) || metric[name.size()] != ':')
      continue;
    if (letters.contains(metric.back())) return weights.at(letters.find(metric.back()));
  }
  return NAN;
}

}  // namespace

// The equations are those of section 7 of FIRST's specification of version 3.1.
std::optional<int> cvss_base_score(std::string_view vector) {
  if (!vector.starts_with("CVSS:3.0/") && !vector.starts_with("CVSS:3.1/")) return std::nullopt;
  const double scope = weight_of(vector, "S", "UC", {1, 1.08});
  const bool changes_scope = scope > 1;
  double unharmed = 1;
  for (const std::string_view name : {"C", "I", "A"})
    unharmed *= 1 - weight_of(vector, name, "HLN", {0.56, 0.22, 0});
  const double harm = 1 - unharmed;
  const double impact =
      changes_scope ? (7.52 * (harm - 0.029)) - (3.25 * std::pow(harm - 0.02, 15)) : 6.42 * harm;
  const double exploitability =
      8.22 * weight_of(vector, "AV", "NALP", {0.85, 0.62, 0.55, 0.2}) *
      weight_of(vector, "AC", "LH", {0.77, 0.44}) * weight_of(vector, "UI", "NR", {0.85, 0.62}) *
      weight_of(vector, "PR", "NLH",
                {0.85, changes_scope ? 0.68 : 0.62, changes_scope ? 0.5 : 0.27});
  const double score = scope * (impact + exploitability);
  if (std::isnan(score)) return std::nullopt;
  if (impact <= 0) return 0;
  // Rounded up to a tenth, once the errors of floating point are rounded away.
  return static_cast<int>((std::lround(std::min(score, 10.0) * 100'000) + 9999) / 10'000);
}

}  // namespace policyc
