// A reviewer's signed word that they have seen one change, and take what it grants.
//
// It binds each policy's old and new meaning, so it covers no other change. It also names the base
// commit, and holds for a later one only while no commit has touched the old policy's files. So it
// survives a rebase, and cannot bring back a grant that was taken away since.
#pragma once

#include <functional>
#include "compiler/repository/review.h"
#include "runtime/format/envelope.h"

namespace policyc::compiler {

// At the top of the repository.
inline constexpr std::string_view acceptance_folder = "acceptances";

struct AcceptedFile {
  std::string name;  // from the top of the repository
  std::optional<Digest> old_meaning;
  std::optional<Digest> new_meaning;
  std::vector<std::string> findings;  // the summaries of what the reviewer was shown
};

struct Acceptance {
  std::string base;  // a commit
  std::vector<AcceptedFile> files;
};

Json to_json(const Acceptance& acceptance);
Result<Acceptance> parse_acceptance(std::string_view payload);

// Of all the review's findings against its base. Gives the path of the file that it writes.
Result<std::string> write_acceptance(const Review& review,
                                     const std::function<Result<>(Envelope&)>& sign);

// Takes out the findings that one of the keys has accepted, and says of the others why an
// acceptance does not count. Gives a line for each file that was accepted. Each key is a file or
// `REF:PATH`.
Result<std::vector<std::string>> honour_acceptances(Review& review,
                                                    const std::vector<std::string>& key_names);

}  // namespace policyc::compiler
