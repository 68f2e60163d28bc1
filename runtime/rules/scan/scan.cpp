#include "runtime/rules/scan/scan.h"

#include <openssl/crypto.h>
#include <yara.h>

#include <algorithm>
#include <array>
#include <optional>

#include "runtime/base/text.h"

namespace policyc {

struct CompiledScanner {
  std::unique_ptr<YR_RULES, int (*)(YR_RULES*)> rules{nullptr, yr_rules_destroy};
  std::unique_ptr<YR_SCANNER, void (*)(YR_SCANNER*)> scanner{nullptr, yr_scanner_destroy};
};

namespace {

// These look at nothing but the scanned bytes. The others want a file, the clock or a terminal.
constexpr std::array<std::string_view, 7> permitted_modules{"dex",   "dotnet", "elf", "hash",
                                                            "macho", "math",   "pe"};

struct ScanOutcome {
  std::vector<std::string> matches;
  std::optional<std::string> failure;
};

// On first use, so that a program which scans nothing pays nothing.
Result<> start_yara() {
  // The pe module uses OpenSSL, which would otherwise read the host's configuration.
  static const bool started = OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, nullptr) == 1 &&
                              yr_initialize() == ERROR_SUCCESS;
  if (!started) return fail("YARA cannot start");
  return {};
}

void keep_first_error(int level, const char* /*file*/, int line, const YR_RULE* /*rule*/,
                      const char* message, void* destination) {
  auto& error = *static_cast<std::string*>(destination);
  if (level != YARA_ERROR_LEVEL_ERROR || !error.empty()) return;
  error = fmt::format("line {}: {}", line, printable(message));
}

int observe(YR_SCAN_CONTEXT* /*context*/, int event, void* subject, void* destination) {
  auto& outcome = *static_cast<ScanOutcome*>(destination);
  if (event == CALLBACK_MSG_RULE_MATCHING && outcome.matches.size() < scan_match_limit) {
    outcome.matches.emplace_back(static_cast<const YR_RULE*>(subject)->identifier);
  } else if (event == CALLBACK_MSG_TOO_MANY_MATCHES) {
    outcome.failure = fmt::format("the string {} occurs too often",
                                  static_cast<const YR_STRING*>(subject)->identifier);
  } else if (event == CALLBACK_MSG_IMPORT_MODULE) {
    const std::string_view name = static_cast<const YR_MODULE_IMPORT*>(subject)->module_name;
    if (std::ranges::count(permitted_modules, name) == 0) {
      outcome.failure = fmt::format(
          "the module \"{}\" is not available; use dex, dotnet, elf, hash, macho, math or pe",
          name);
    }
  }
  return outcome.failure ? CALLBACK_ERROR : CALLBACK_CONTINUE;
}

ScanOutcome run(YR_SCANNER* scanner, std::string_view bytes) {
  ScanOutcome outcome;
  yr_scanner_set_callback(scanner, observe, &outcome);
  const char* start = bytes.empty() ? "" : bytes.data();
  const int status =
      yr_scanner_scan_mem(scanner, reinterpret_cast<const std::uint8_t*>(start), bytes.size());
  if (status == ERROR_SUCCESS || outcome.failure) return outcome;
  outcome.failure = status == ERROR_SCAN_TIMEOUT
                        ? fmt::format("it takes more than {} seconds", scan_seconds_limit)
                        : fmt::format("YARA reports error {}", status);
  return outcome;
}

Result<YR_RULES*> compile_rules(const std::string& text) {
  if (text.contains('\0')) return fail("the rules hold a NUL byte; give their source text");
  YR_COMPILER* compiler = nullptr;
  if (yr_compiler_create(&compiler) != ERROR_SUCCESS) return fail("YARA cannot start");
  const std::unique_ptr<YR_COMPILER, void (*)(YR_COMPILER*)> owner(compiler, yr_compiler_destroy);
  std::string error;
  yr_compiler_set_callback(compiler, keep_first_error, &error);
  yr_compiler_set_include_callback(compiler, nullptr, nullptr, nullptr);
  if (yr_compiler_add_string(compiler, text.c_str(), nullptr) != 0) return fail("{}", error);
  YR_RULES* rules = nullptr;
  if (yr_compiler_get_rules(compiler, &rules) != ERROR_SUCCESS) {
    return fail("YARA cannot compile the rules");
  }
  return rules;
}

bool can_report(const YR_RULES& rules) {
  return std::any_of(rules.rules_table, rules.rules_table + rules.num_rules,
                     [](const YR_RULE& rule) { return (rule.flags & RULE_FLAGS_PRIVATE) == 0; });
}

}  // namespace

Result<Scanner> Scanner::compile(std::string_view rules) {
  TRY(start_yara());
  auto compiled = std::make_shared<CompiledScanner>();
  compiled->rules.reset(TRY(compile_rules(from_saved_text(std::string(rules)))));
  if (!can_report(*compiled->rules)) return fail("there is no rule that is not private");

  YR_SCANNER* scanner = nullptr;
  if (yr_scanner_create(compiled->rules.get(), &scanner) != ERROR_SUCCESS) {
    return fail("YARA cannot start");
  }
  compiled->scanner.reset(scanner);
  yr_scanner_set_timeout(scanner, scan_seconds_limit);
  // YARA's signal handlers guard mapped files, and we map none.
  yr_scanner_set_flags(scanner, SCAN_FLAGS_NO_TRYCATCH | SCAN_FLAGS_REPORT_RULES_MATCHING);
  // YARA names the imported modules only while it scans.
  if (const ScanOutcome trial = run(scanner, ""); trial.failure) return fail("{}", *trial.failure);

  Scanner result;
  result.compiled_ = std::move(compiled);
  return result;
}

std::vector<std::string> Scanner::scan(std::string_view bytes) const {
  const ScanOutcome outcome = run(compiled_->scanner.get(), bytes);
  std::vector<std::string> findings;
  findings.reserve(outcome.matches.size());
  for (const std::string& rule : outcome.matches) {
    findings.push_back(fmt::format("it matches the scan rule {}", printable(rule)));
  }
  if (outcome.failure) findings.push_back("it cannot be scanned: " + printable(*outcome.failure));
  return findings;
}

Result<> check_scan_rules(std::string_view rules) {
  TRY(Scanner::compile(rules));
  return {};
}

}  // namespace policyc
