// One signed step of a session. It names the session's live identity, its own number and the step
// before it, so it cannot be replayed, reordered or moved to another session.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/format/receipt.h"

namespace policyc {

inline constexpr Size largest_read = mebibytes(16);
inline constexpr std::uint32_t deepest_walk = 64;

struct WrittenFile {
  std::string path{};
  std::optional<std::string> text{};
  std::optional<std::string> base64{};
  bool executable = false;
  bool append = false;
};

// As a caller writes it. `kind_of` says which members go together.
struct StepAction {
  std::optional<std::vector<std::string>> command{};
  std::optional<std::string> workdir{};
  std::map<std::string, std::string> environment{};
  std::optional<std::string> standard_input{};
  bool background = false;
  bool terminal = false;
  bool blocking = false;  // it waits for its reader, and no output is dropped

  std::optional<std::string> code{};
  std::optional<std::string> context{};  // names an interpreter beside the usual one
  std::map<std::string, std::string> context_environment{};  // with which that one starts
  std::optional<std::string> end_context{};
  std::optional<std::vector<WrittenFile>> write{};
  std::optional<std::string> edit{};
  std::optional<std::string> old_text{};
  std::optional<std::string> new_text{};
  std::optional<std::string> read{};
  std::optional<std::string> list{};
  std::optional<std::string> stat{};
  std::optional<std::string> make_folder{};
  std::optional<std::string> move{};
  std::optional<std::string> move_to{};
  std::optional<std::string> remove{};
  std::optional<std::string> watch{};
  std::uint32_t depth = 0;  // of the folders beneath `stat` or `watch`
  std::optional<std::uint32_t> port{};
  std::optional<std::string> network{};
  std::optional<std::uint64_t> input{};  // these two name a running step
  std::optional<std::uint64_t> signal{};

  std::optional<std::uint64_t> time_in_seconds{};
  std::uint64_t offset = 0;
  std::optional<std::uint64_t> length{};
  std::optional<std::string> text{};
  std::optional<std::string> base64{};
  bool ends_input = false;
  std::optional<std::string> signal_name{};
  std::uint32_t rows = 0;
  std::uint32_t columns = 0;

  [[nodiscard]] std::vector<std::pair<std::string, std::string>> all_variables() const;
};

struct SignedStep {
  std::string session;
  std::uint64_t number = 0;
  Digest previous;  // for the first step, the request's
  StepAction action;
};

// Fails for an action that is not well formed.
Result<StepKind> kind_of(const StepAction& action);
// Of `text` or `base64`, which `kind_of` has checked.
std::string bytes_given(const std::optional<std::string>& text,
                        const std::optional<std::string>& base64);

Result<StepAction> read_action(const Json& json);
std::string encode_step(const SignedStep& step);
Result<SignedStep> parse_step(std::string_view payload);

}  // namespace policyc
