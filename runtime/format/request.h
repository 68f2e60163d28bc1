// One frozen job: a bundle, a command, and the exact bytes of its code and inputs.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include <functional>
#include "runtime/format/bundle.h"
#include "runtime/format/file_finder.h"
#include "runtime/format/file_list.h"
#include "runtime/format/guest.h"
#include "runtime/format/proposal_origin.h"

namespace policyc {

inline constexpr std::size_t requester_length_limit = 256;
inline constexpr std::size_t reason_length_limit = 2000;

struct EntryProgram {
  std::string path;  // in the job: the command's first word, after any look-up in PATH
  Digest digest;     // of the file that the path leads to
  bool operator==(const EntryProgram&) const = default;
};

struct Request {
  std::string job_id;  // 32 hex digits
  Digest bundle_digest;
  std::vector<std::string> command;
  EntryProgram entry;
  bool opens_session = false;     // then it has no command, entry program or standard input
  std::optional<Digest> image{};  // none for the host's files
  std::optional<Digest> guest{};  // if the job or a verifier runs in a microVM
  std::map<std::string, Digest> layers{};
  std::map<std::string, EntryProgram> verifier_entries;  // by the verifier's name
  FileList code;                           // where the bundle has frozen code, it lists that
  std::map<std::string, FileList> inputs;  // every input of the bundle, possibly empty
  std::optional<ListedFile> standard_input;
  Timestamp created{};
  Timestamp expires{};
  std::optional<std::string> host;  // a host key's id; none for any host
  std::string requester{};          // who asks, in their own words
  std::optional<ProposalOrigin> origin{};
  std::string reason{};  // the proposer's own words, which nothing checks

  // Repeated from the bundle, so that an approver's signature covers them in plain sight.
  std::string policy_name;
  std::string policy_version;
  BoundaryKind boundary = BoundaryKind::process;
  std::vector<OutputContract> outputs;
  Limits limits;
  ApprovalRule approval;
  std::vector<Postcondition> postconditions;
};

// Sets the fields that a request repeats.
void copy_bundle_terms(Request& request, const Bundle& bundle);
// May a job of this bundle run on `image`, or with none on the host's files?
Result<> check_image(const std::optional<Digest>& image, const Bundle& bundle);
Result<> check_has_sessions(const Bundle& bundle);
// Does the request repeat the bundle truly, and stay inside its programs, inputs, code and stdin
// sizes and `valid`? The caller compares `bundle_digest`.
Result<> check_against_bundle(const Request& request, const Bundle& bundle);

Json to_json(const Request& request);
std::string encode_request(const Request& request);
Result<Request> parse_request(std::string_view payload);

// Where a request's files lie: the unsigned `hints` of its envelope. Each path is absolute, and is
// a folder that holds listed names, or a file that stands for its own base name.
struct FileLocations {
  std::vector<std::string> code;
  std::map<std::string, std::vector<std::string>> inputs;
  std::optional<std::string> standard_input;
  std::map<std::string, std::vector<Detour>> detours{};  // by the job's folder, such as "/code"
  std::map<std::string, std::string> packs{};            // likewise; see file_pack.h
  // In place of all those, for files on another machine. `place` is "code", "in/NAME" or "".
  std::function<Result<Fd>(const std::string& place, const ListedFile& file)> fetch{};

  [[nodiscard]] FileFinder for_code() const;
  [[nodiscard]] FileFinder for_input(const std::string& name) const;
  [[nodiscard]] FileFinder for_standard_input() const;
};

Json to_json(const FileLocations& locations);
Result<FileLocations> parse_file_locations(const Json& hints);

}  // namespace policyc
