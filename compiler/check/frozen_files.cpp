#include "compiler/check/frozen_files.h"

#include <algorithm>

#include "compiler/check/private_keys.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

// A setting keeps only its file's text. One line of a profile may name another file at each use.
std::string name_of_text(const Checker& checker, const Setting<std::optional<std::string>>& text) {
  const Span line = text.origin.span;
  const auto& named = checker.frozen_texts_named;
  const auto has_text = [&](const auto& entry) {
    return checker.frozen_texts.at(entry.second) == *text.value;
  };
  const auto end = named.lower_bound({line.source, line.end, line.end});
  auto found =
      std::find_if(named.lower_bound({line.source, line.begin, line.begin}), end, has_text);
  if (found == end) found = std::ranges::find_if(named, has_text);
  return found == named.end() ? "" : found->second.name;
}

}  // namespace

Result<std::string> read_to_freeze(const Checker& checker, const std::string& name, Size limit,
                                   std::vector<std::string> named_by) {
  std::string bytes = TRY(checker.read(name, limit, std::move(named_by)));
  if (!holds_private_key(bytes)) return bytes;
  return refusal_of(ReadRefusal::private_key,
                    fmt::format("{} holds a private key, so it cannot be frozen into a bundle",
                                checker.shown_name(name)));
}

std::vector<FrozenUse> list_frozen_files(const Checker& checker, const Policy& policy) {
  std::vector<FrozenUse> files;
  const auto add = [&](const Setting<std::optional<std::string>>& text, bool is_schema,
                       const std::string& use) {
    if (!text.value) return;
    files.push_back({name_of_text(checker, text), use, *text.value, is_schema, text.origin});
  };
  for (const OutputBlock& output : policy.outputs) {
    add(output.schema, true, "schema of output " + output.name);
    add(output.scan, false, "scan rules of output " + output.name);
  }
  for (const NetworkBlock& network : policy.networks) {
    for (const RequestLine& line : network.allow)
      add(line.schema, true, "schema of a request in network " + network.name);
  }
  for (const VerifierBlock& verifier : policy.verifiers) {
    for (const FrozenFile& file : verifier.code.value) {
      files.push_back({verifier.code_sources.at(file.name), "code of verifier " + verifier.name,
                       file.content, false, verifier.code.origin});
    }
  }
  return files;
}

}  // namespace policyc::compiler
