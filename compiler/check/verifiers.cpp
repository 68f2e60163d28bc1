#include "compiler/check/verifiers.h"

#include <algorithm>

#include "compiler/check/assemble.h"
#include "compiler/check/frozen_files.h"
#include "compiler/check/modules.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

constexpr std::size_t verifier_limit = 8;

// Nothing would enforce these in a verifier's sandbox.
void refuse_contracts(Checker& checker, const Policy& policy, const Origin& named_at) {
  const auto refuse = [&](const Origin& origin, std::string_view what, std::string hint) {
    if (!origin.is_written()) return;
    checker.report({Code::bad_verifier,
                    origin.span,
                    fmt::format("a verifier's policy cannot have {}", what),
                    std::move(hint),
                    {{named_at.span, "it is made a verifier's policy here"}}});
  };
  for (const InputBlock& input : policy.inputs) {
    refuse(input.origin, "an `input`",
           "remove it; a verifier sees the job's inputs, and the outputs as /in/outputs");
  }
  const std::string only_exit = "remove it; a verifier answers only by exiting 0 or not";
  for (const OutputBlock& output : policy.outputs) refuse(output.origin, "an `output`", only_exit);
  for (const auto& output : policy.layer_outputs) refuse(output.origin, "an `output`", only_exit);
  for (const LayerBlock& layer : policy.layers)
    refuse(layer.origin, "a `layer`", "remove it; a request would choose what the verifier runs");
  for (const Expectation& line : policy.expectations) refuse(line.origin, "`expect`", only_exit);
  const std::string offline = "remove it; a verifier has no network and no secrets";
  for (const SecretBlock& secret : policy.secrets) refuse(secret.origin, "a `secret`", offline);
  for (const NetworkBlock& network : policy.networks) refuse(network.origin, "`network`", offline);
  for (const FetchBlock& fetch : policy.fetches) refuse(fetch.origin, "a `fetch`", offline);
  if (policy.session)
    refuse(policy.session->origin, "a `session`",
           "add `session { steps = 0 }`; a verifier runs one command");
  refuse(policy.process.code.origin, "`code`", "move it to the `verify` block");
  const std::string with_job = "remove it; a verifier is approved together with its job";
  for (const auto& [role, count] : policy.approval.require)
    refuse(count.origin, "`approval`", with_job);
  refuse(policy.approval.valid.origin, "`approval`", with_job);
}

// A verifier reads what the job wrote, so it needs the job's boundary. Whoever chose its image
// would choose its verdict, so a request must not.
void settle_isolation(Checker& checker, const Policy& job, Policy& own, const Origin& named_at) {
  const auto refuse = [&](const Origin& origin, std::string message, std::string hint) {
    checker.report({Code::bad_verifier,
                    origin.span,
                    std::move(message),
                    std::move(hint),
                    {{named_at.span, "it is made a verifier's policy here"}}});
  };
  if (!own.boundary.origin.is_written()) {
    const SettingKey key{Block::policy, "", "boundary"};
    own.boundary = job.boundary;
    own.settings[key] = job.settings.at(key);
  }
  if (own.boundary.value < job.boundary.value) {
    refuse(own.boundary.origin, "a verifier cannot have a weaker boundary than its job",
           "remove it, and the verifier gets the job's");
  }
  if (own.image.value == ImageKind::pinned && !own.image_digest) {
    refuse(own.image.origin, "a request cannot choose the image of the verifier that judges it",
           "write `host`, or one image's digest");
  }
}

class VerifierLoader {
 public:
  VerifierLoader(Checker& checker, const Policy& job) : checker_(&checker), job_(&job) {}

  std::optional<VerifierBlock> load(const VerifierDraft& draft) {
    const auto [entry, is_new] = policies_.try_emplace(draft.policy.value);
    std::optional<Policy>& policy = entry->second;
    if (is_new && !draft.policy.value.empty()) policy = read_policy(draft.policy);
    std::vector<FrozenFile> code = read_code(draft.code);
    if (!policy) return std::nullopt;
    check_code_fits(code, draft.code.origin, policy->limits.values.code);
    std::map<std::string, std::string> sources;
    for (const std::string& path : draft.code.value) sources[base_name(path)] = path;
    return VerifierBlock{.name = draft.name,
                         .policy = *policy,
                         .policy_origin = draft.policy.origin,
                         .code = {std::move(code), draft.code.origin},
                         .command = draft.command,
                         .origin = draft.origin,
                         .code_sources = std::move(sources)};
  }

 private:
  void refuse(const Origin& origin, std::string message, std::string hint) {
    checker_->report({Code::bad_verifier, origin.span, std::move(message), std::move(hint)});
  }

  std::optional<Policy> read_policy(const Setting<std::string>& file) {
    if (file.value == checker_->modules().front().name) {
      refuse(file.origin, "a policy cannot be its own verifier",
             "write the verifier's policy in a file of its own");
      return std::nullopt;
    }
    const std::size_t known_errors = checker_->diagnostics().size();
    Checker own = checker_->for_verifier();
    const std::string shown = own.shown_name(file.value);
    const Result<Module*> module = load_modules(own, file.value, shown);
    if (!module) {
      checker_->report_unread(module.error(), Code::bad_verifier, file.origin.span,
                              "name a policy file, relative to the folder of this one");
      return std::nullopt;
    }
    if (*module == nullptr) return std::nullopt;
    std::optional<Policy> policy = check_whole_file(own, **module);
    if (policy) refuse_contracts(own, *policy, file.origin);
    if (policy) settle_isolation(own, *job_, *policy, file.origin);
    if (own.diagnostics().size() > known_errors) return std::nullopt;
    if (!policy) {
      refuse(file.origin, fmt::format("{} has no policy", shown),
             "name a file that holds `policy NAME { … }`");
    }
    return policy;
  }

  std::vector<FrozenFile> read_code(const Setting<std::vector<std::string>>& paths) {
    auto files = freeze_code(*checker_, paths.value, code_room_, "all verifiers");
    if (files) return std::move(*files);
    checker_->report_unread(
        files.error(), Code::bad_verifier, paths.origin.span,
        "name a few small files with different base names, relative to the folder of this one");
    return {};
  }

  void check_code_fits(const std::vector<FrozenFile>& code, const Origin& origin, Size limit) {
    std::uint64_t bytes = 0;
    for (const FrozenFile& file : code) bytes += file.content.size();
    if (bytes <= limit.bytes) return;
    refuse(origin,
           fmt::format("this code is {}, and the verifier's `limits.code` is {}",
                       count_of(bytes, "byte"), to_string(limit)),
           "raise that limit in the verifier's policy");
  }

  Checker* checker_;
  const Policy* job_;
  std::map<std::string, std::optional<Policy>> policies_;  // by file name, each read once
  Size code_room_ = frozen_code_limit;
};

}  // namespace

std::vector<VerifierBlock> load_verifiers(Checker& checker, const Policy& job,
                                          const std::vector<VerifierDraft>& drafts) {
  // Stopping here also ends every cycle of verifiers.
  if (checker.is_of_verifier) {
    for (const VerifierDraft& draft : drafts) {
      checker.report({Code::bad_verifier, draft.origin.span,
                      "a verifier's policy cannot have `verify`",
                      "move it to the job's policy, which may have several"});
    }
    return {};
  }
  if (drafts.size() > verifier_limit) {
    checker.report({Code::compiler_limit, drafts[verifier_limit].origin.span,
                    fmt::format("a policy has at most {} verifiers", verifier_limit),
                    "let one verifier make several checks"});
    return {};
  }
  VerifierLoader loader(checker, job);
  std::vector<VerifierBlock> verifiers;
  for (const VerifierDraft& draft : drafts) {
    if (checker.has_stopped()) break;
    if (auto verifier = loader.load(draft)) verifiers.push_back(std::move(*verifier));
  }
  return verifiers;
}

}  // namespace policyc::compiler
