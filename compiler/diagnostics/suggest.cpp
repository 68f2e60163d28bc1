#include "compiler/diagnostics/suggest.h"

#include <llvm/ADT/edit_distance.h>

#include <algorithm>

#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

// Longer words are not slips, and comparing them costs the product of their lengths.
constexpr std::size_t longest_word = 128;

// "tmie" for "time" is one slip, though it takes two edits.
bool is_one_swap_apart(std::string first, const std::string& second) {
  if (first.size() != second.size()) return false;
  const auto differs = std::ranges::mismatch(first, second).in1;
  if (first.end() - differs < 2) return false;
  std::iter_swap(differs, differs + 1);
  return first == second;
}

// More than `most` stands for any greater distance.
unsigned slips_between(const std::string& first, const std::string& second, unsigned most) {
  if (std::max(first.size(), second.size()) - std::min(first.size(), second.size()) > most) {
    return most + 1;
  }
  if (is_one_swap_apart(first, second)) return 1;
  return llvm::ComputeEditDistance(llvm::ArrayRef<char>(first.data(), first.size()),
                                   llvm::ArrayRef<char>(second.data(), second.size()),
                                   /*AllowReplacements=*/true, most);
}

}  // namespace

std::optional<std::string> closest_name(std::string_view written,
                                        const std::vector<std::string_view>& candidates) {
  if (written.empty() || written.size() > longest_word) return std::nullopt;
  const std::string wanted = to_lower_ascii(written);
  const auto most = static_cast<unsigned>(std::max<std::size_t>(1, (written.size() + 1) / 3));
  std::optional<std::pair<unsigned, std::string_view>> best;
  for (const std::string_view candidate : candidates) {
    if (candidate == written) continue;
    const std::pair ranked{slips_between(wanted, to_lower_ascii(candidate), most), candidate};
    const bool shares_something = ranked.first < std::max(written.size(), candidate.size());
    if (ranked.first <= most && shares_something && (!best || ranked < *best)) best = ranked;
  }
  if (!best) return std::nullopt;
  return std::string(best->second);
}

}  // namespace policyc::compiler
