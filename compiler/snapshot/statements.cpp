#include "compiler/snapshot/statements.h"

#include <utility>

#include "compiler/model/settings.h"
#include "compiler/snapshot/rule_texts.h"
#include "runtime/base/text.h"
#include "runtime/rules/syscalls/syscall_table.h"

namespace policyc::compiler {
namespace {

// These follow the blocks.
constexpr int expect_section = 100;
constexpr int assert_section = 101;

std::string setting_line(const SettingKey& key, const SettingInfo& setting,
                         const SettingValue& value) {
  const std::string text = value_text(setting, value);
  if (setting.name == "require")
    return fmt::format("require {} {}", text, split(key.name, ' ').back());
  // Reasons are left out, but this one does not compile without any.
  return key.name + " = " + text + (key.name == "permit" ? " because \"reviewed\"" : "");
}

std::string path_line(const PathRule& rule) {
  static constexpr std::array keywords{"read", "execute", "hide", "link", "device", "scratch"};
  const std::string keyword = keywords.at(std::to_underlying(rule.kind));
  const std::string path = string_literal(rule.path);
  if (rule.kind == PathRuleKind::link)
    return fmt::format("link {} to {}", path, string_literal(rule.source));
  const bool is_moved = !rule.source.empty() && rule.source != rule.path;
  return fmt::format("{}{} {}{}{}", keyword, rule.from_host ? " host" : "",
                     is_moved ? string_literal(rule.source) + " as " : "", path,
                     rule.optional ? " optional" : "");
}

class StatementWriter {
 public:
  StatementWriter(std::set<MeaningStatement>& statements, std::string verifier, Defaults defaults)
      : statements_(statements), verifier_(std::move(verifier)), defaults_(defaults) {}

  void write(const Policy& policy) {
    statements_.insert({verifier_, -1, "policy " + policy.name});
    for (const auto& [key, decided] : policy.settings) {
      if (key.block != Block::layer || (key.name != "from" && key.name != "output"))
        write_setting(key, decided);
    }
    for (const LayerBlock& layer : policy.layers) write_maker(layer);
    for (const RunRule& rule : policy.process.run) {
      const AllowedArguments allowed = rule.allowed();
      // Beside a rule with arguments, one without them might be put aside or refused.
      const bool is_plain = std::ranges::all_of(
          policy.process.run, [](const RunRule& one) { return one.allowed().allows_all(); });
      add(Block::process, "",
          "run " + string_literal(rule.value) +
              (is_plain ? "" : " { arguments = " + to_string(allowed) + " }"));
    }
    for (const PathRule& rule : policy.paths) write_path(rule);
    for (const SyscallRule& rule : policy.syscalls.rules) write_calls(rule);
    for (const InputBlock& input : policy.inputs) add(Block::input, input.name, "");
    for (const NetworkBlock& network : policy.networks) {
      for (const RequestLine& line : network.allow) write_requests(network.name, "allow", line);
      for (const RequestLine& line : network.deny) write_requests(network.name, "deny", line);
    }
    for (const Expectation& line : policy.expectations) write_expectation(line.test);
    for (const auto& [text, architecture] : assertion_texts(policy.assertions))
      statements_.insert({verifier_, assert_section, "assert " + text, architecture});
  }

 private:
  void add(Block block, const std::string& owner, std::string text, std::string_view mark = "") {
    const std::string body = text.empty() ? "{}" : "{ " + text + " }";
    if (block == Block::scratch) {
      text = fmt::format("filesystem {{ scratch {} {} }}", string_literal(owner), body);
    } else if (block != Block::policy) {
      text = fmt::format("{}{}{} {}", to_string(block), owner.empty() ? "" : " ", owner, body);
    }
    statements_.insert({verifier_, std::to_underlying(block), std::move(text), std::string(mark)});
  }

  void write_setting(const SettingKey& key, const DecidedSetting& decided) {
    const bool is_unwritten = !decided.origin.is_written();
    const bool is_default = defaults_ == Defaults::by_value ? decided.equals_default : is_unwritten;
    // Nobody approves a verifier, and a job has no `unwritten`.
    const bool is_idle = (key.block == Block::approval && !verifier_.empty()) ||
                         (key.name == "unwritten" && is_unwritten);
    if (!decided.value || is_idle) return;
    add(key.block, key.owner, setting_line(key, *decided.info, *decided.value),
        is_default && !decided.final_bound ? default_mark : "");
    if (!decided.final_bound) return;
    add(key.block, key.owner,
        "final " + setting_line(key, *decided.info, decided.final_bound->value), final_mark);
  }

  // By its meaning, and not by its file's name.
  void write_maker(const LayerBlock& layer) {
    if (!layer.from.value.empty())
      add(Block::layer, layer.name, "from = " + string_literal(layer.maker.meaning));
    if (!layer.output.value.empty())
      add(Block::layer, layer.name, "output = " + string_literal(layer.output.value));
  }

  void write_path(const PathRule& rule) {
    if (rule.kind == PathRuleKind::scratch) return add(Block::scratch, rule.path, "");
    const bool is_image =
        (rule.kind == PathRuleKind::read || rule.kind == PathRuleKind::execute) && !rule.from_host;
    const bool gives_way = is_image && is_standard_setting({.path = rule.path,
                                                            .optional = rule.optional,
                                                            .rule = rule.origin.location});
    add(Block::filesystem, "", path_line(rule), gives_way ? standard_mark : "");
  }

  void write_calls(const SyscallRule& rule) {
    static constexpr std::array keywords{"log", "allow", "deny", "kill"};
    const std::string refusal =
        rule.error_number ? fmt::format(" with {}", error_name(*rule.error_number)) : "";
    for (const auto& [text, architecture] : call_texts(rule.calls)) {
      add(Block::syscalls, "",
          fmt::format("{} {}{}", keywords.at(std::to_underlying(rule.effect)), text, refusal),
          architecture);
    }
  }

  void write_requests(const std::string& network, std::string_view keyword,
                      const RequestLine& line) {
    const auto& schema = line.schema.value;
    const std::string body =
        schema ? fmt::format(" {{ schema = \"{}\" }}", to_string(digest_of(*schema))) : "";
    for (const std::string& method : line.methods) {
      for (const std::string& path : line.paths) {
        add(Block::network, network,
            fmt::format("{} {} {}{}", keyword, method, string_literal(path), body));
      }
    }
  }

  void write_expectation(const Term& term) {
    if (term.operation == Operation::all_of) {
      for (const Term& part : term.operands) write_expectation(part);
    } else {
      statements_.insert({verifier_, expect_section, "expect { " + term_text(term) + " }"});
    }
  }

  std::set<MeaningStatement>& statements_;
  std::string verifier_;
  Defaults defaults_;
};

}  // namespace

std::set<MeaningStatement> statements_of(const Policy& policy, Defaults defaults) {
  std::set<MeaningStatement> statements;
  StatementWriter(statements, "", defaults).write(policy);
  for (const VerifierBlock& verifier : policy.verifiers)
    StatementWriter(statements, verifier.name, defaults).write(verifier.policy);
  return statements;
}

}  // namespace policyc::compiler
