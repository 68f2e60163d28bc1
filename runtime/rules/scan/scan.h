// YARA rules. The compiler checks them, and the inspector runs them over every output.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/base/result.h"

namespace policyc {

inline constexpr int scan_seconds_limit = 20;  // for one file
inline constexpr std::size_t scan_match_limit = 10;

struct CompiledScanner;

class Scanner {
 public:
  // An error about one place starts with it: "line 3: …".
  static Result<Scanner> compile(std::string_view rules);

  // A printable finding for each rule that matches. A scan that cannot finish is a finding too.
  [[nodiscard]] std::vector<std::string> scan(std::string_view bytes) const;

 private:
  Scanner() = default;
  std::shared_ptr<CompiledScanner> compiled_;
};

// Fails unless the inspector can run these rules.
Result<> check_scan_rules(std::string_view rules);

}  // namespace policyc
