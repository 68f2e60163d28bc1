// A policy while its profiles are being merged: rules pile up, and settings await a decision.
#pragma once

#include <deque>
#include <map>
#include <set>

#include "compiler/check/checker.h"
#include "compiler/check/setting_values.h"

namespace policyc::compiler {

// The policy's own body, or a profile with one set of arguments. Each is expanded once.
struct Instance {
  Scope scope;
  std::vector<std::size_t> uses{};
  std::uint64_t unfolded_uses = 1;  // how many there would be if nothing were shared
};

// One instance's word on a setting.
struct SettingProposal {
  std::optional<SettingValue> value;  // none if it is wrong
  Origin origin;
  bool is_final = false;
};

using Proposals = std::map<std::size_t, SettingProposal>;  // by instance

// All the blocks of one kind and name.
struct BlockDraft {
  Origin origin{};
  // By the setting's name, or "env PATH" for a keyed one.
  std::map<std::string, Proposals, std::less<>> settings{};
  bool has_lost_settings = false;  // so a missing one may be a follow-on error
};

struct PendingExpectation {
  const Statement* statement;
  const Scope* scope;
};

// An `allow` or a `deny` of a network block.
struct RequestDraft {
  RequestLine line;
  std::optional<std::string> allow_block{};  // of an `allow`: the name of its Block::allow
};

struct RunDraft {
  RunRule rule;
  std::size_t instance = 0;
  std::optional<std::string> block{};  // the name of its Block::run
};

struct Draft {
  Policy policy;  // its rules, assertions and reasons
  std::map<std::pair<Block, std::string>, BlockDraft> blocks;
  std::deque<Instance> instances;
  std::vector<PendingExpectation> expectations;  // they need the merged outputs
  std::map<std::string, std::vector<RequestDraft>, std::less<>> requests;  // by network block
  std::vector<RunDraft> runs;
  std::vector<TestedQuestion> questions;  // of a test
  DecidedSettings decided;
  std::set<Span> stated_reasons;
  bool has_lost_blocks = false;
};

// Where a statement stands.
struct Site {
  Checker& checker;
  Draft& draft;
  std::size_t instance;
  std::string_view block_name{};

  [[nodiscard]] const Scope& scope() const { return draft.instances[instance].scope; }
};

}  // namespace policyc::compiler
