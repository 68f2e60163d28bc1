#include "compiler/snapshot/rule_texts.h"

#include <algorithm>
#include <map>
#include <set>

#include "compiler/analysis/syscalls/rule_text.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

// With nested lists flattened, and each sorted by its text.
Condition in_fixed_order(const Condition& condition, NativeCall call) {
  if (condition.kind == Condition::Kind::test) return condition;
  std::map<std::optional<std::string>, Condition> operands;
  const auto add = [&](const Condition& part) {
    operands.emplace(condition_text(part, call), part);
  };
  for (const Condition& operand : condition.operands) {
    const Condition sorted = in_fixed_order(operand, call);
    if (sorted.kind == condition.kind && sorted.kind != Condition::Kind::negation) {
      std::ranges::for_each(sorted.operands, add);
    } else {
      add(sorted);
    }
  }
  Condition whole{.kind = condition.kind};
  for (auto& [text, operand] : operands) whole.operands.push_back(std::move(operand));
  return whole;
}

// A test of one argument means the same beside the others as it does alone.
std::vector<Condition> alternatives_of(const Condition& condition) {
  std::set<std::uint8_t> positions;
  for (const Condition& operand : condition.operands) {
    if (operand.kind == Condition::Kind::test && operand.test.comparison == Comparison::equal) {
      positions.insert(operand.test.position);
    } else if (!operand.operands.empty() || operand.kind != Condition::Kind::any_of) {
      return {condition};
    }
  }
  const bool is_list = condition.kind == Condition::Kind::any_of && positions.size() == 1;
  return is_list ? condition.operands : std::vector{condition};
}

std::string url_pattern_text(const UrlPattern& url) {
  const std::string place = url.host + (url.port ? fmt::format(":{}", *url.port) : "");
  if (url.protocol == Protocol::tcp) return string_literal(place);
  return string_literal(fmt::format("{}://{}{}", to_string(url.protocol), place, url.path));
}

void add_path_texts(std::string_view mode, const std::vector<PathAssertion>& assertions,
                    std::vector<RuleText>& texts) {
  for (const PathAssertion& assertion : assertions) {
    for (const std::string& pattern : assertion.patterns) {
      texts.push_back(
          {fmt::format("{} {} {}", mode, to_string(assertion.access), string_literal(pattern))});
    }
  }
}

void add_request_texts(const RequestAssertion& assertion, std::vector<RuleText>& texts) {
  for (const std::string& method : assertion.methods) {
    for (const UrlPattern& url : assertion.urls) {
      const std::string kind = url.protocol == Protocol::tcp ? "tcp" : "request " + method;
      texts.push_back({fmt::format("never {} {}", kind, url_pattern_text(url))});
    }
  }
}

std::string literal_text(const Json& value) {
  if (const std::string* text = value.if_string()) return string_literal(*text);
  return canonical_json(value);
}

std::string sorted_terms(std::span<const Term> terms, std::string_view separator) {
  std::set<std::string> texts;
  for (const Term& term : terms) {
    const bool is_compound = term.operation >= Operation::negation;
    texts.insert(is_compound ? "(" + term_text(term) + ")" : term_text(term));
  }
  return join({texts.begin(), texts.end()}, separator);
}

}  // namespace

std::vector<RuleText> call_texts(const CallSet& calls) {
  std::map<std::pair<std::string_view, std::string>, std::set<Architecture>> found;
  for (const Architecture architecture : all_architectures) {
    for (const CallMatch& match : calls[architecture]) {
      const NativeCall call{architecture, *find_syscall(architecture, match.number)};
      for (const Condition& one : alternatives_of(in_fixed_order(match.as_written(), call))) {
        if (const auto text = condition_text(one, call))
          found[{call.syscall.name, text->empty() ? "" : " if " + *text}].insert(architecture);
      }
    }
  }
  std::vector<RuleText> texts;
  for (const auto& [rule, architectures] : found) {
    const bool is_everywhere = std::ranges::all_of(all_architectures, [&](Architecture one) {
      return architectures.contains(one) || find_syscall(one, rule.first) == nullptr;
    });
    texts.push_back({std::string(rule.first) + rule.second,
                     std::string(is_everywhere ? "" : to_string(*architectures.begin()))});
  }
  return texts;
}

std::vector<RuleText> assertion_texts(const Assertions& assertions) {
  std::vector<RuleText> texts;
  for (const SyscallAssertion& assertion : assertions.syscalls) {
    for (RuleText& call : call_texts(assertion.calls)) {
      call.text.insert(0, assertion.always ? "always syscall " : "never syscall ");
      texts.push_back(std::move(call));
    }
  }
  add_path_texts("never", assertions.paths, texts);
  add_path_texts("always", assertions.always_paths, texts);
  for (const SettingAssertion& fact : assertions.settings) texts.push_back({to_string(fact)});
  for (const RequestAssertion& assertion : assertions.requests) add_request_texts(assertion, texts);
  if (!assertions.never_network.empty()) texts.push_back({"never network"});
  for (const SecretAssertion& assertion : assertions.secrets) {
    if (assertion.names.empty()) texts.push_back({"never secret"});
    for (const std::string& name : assertion.names) texts.push_back({"never secret " + name});
  }
  for (const GuardedAssertion& guarded : assertions.guarded) {
    const std::vector<RuleText> guards = assertion_texts(guarded.unless);
    for (const RuleText& claim : assertion_texts(guarded.claim)) {
      for (const RuleText& never : guards) {
        texts.push_back(
            {claim.text + " if" + never.text.substr(never.text.find(' ')), claim.architecture});
      }
    }
  }
  return texts;
}

std::string term_text(const Term& term) {
  static constexpr std::array signs{"==", "!=", "<", "<=", ">", ">="};
  const std::span parts(term.operands);
  const auto part = [&](std::size_t index) {
    const bool is_test = parts[index].operation >= Operation::equal;
    return is_test ? "(" + term_text(parts[index]) + ")" : term_text(parts[index]);
  };
  switch (term.operation) {
    case Operation::literal:
      return literal_text(term.value);
    case Operation::output:
      return "output." + *term.value.if_string();
    case Operation::exit:
      return "exit";
    case Operation::denials:
      return "denials";
    case Operation::network_requests:
      return "network.requests";
    case Operation::member:
      return fmt::format("{}[{}]", part(0), part(1));
    case Operation::length:
      return fmt::format("length({})", part(0));
    case Operation::in_list:
      return fmt::format("{} in [{}]", part(0), sorted_terms(parts.subspan(1), ", "));
    case Operation::in_range:
      return fmt::format("{} in {}..{}", part(0), part(1), part(2));
    case Operation::negation:
      return "not " + part(0);
    case Operation::all_of:
      return sorted_terms(parts, " and ");
    case Operation::any_of:
      return sorted_terms(parts, " or ");
    default:
      const auto sign = std::to_underlying(term.operation) - std::to_underlying(Operation::equal);
      return fmt::format("{} {} {}", part(0), signs.at(static_cast<std::size_t>(sign)), part(1));
  }
}

}  // namespace policyc::compiler
