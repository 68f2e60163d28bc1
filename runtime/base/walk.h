// Walking a tree of folders that someone else may have made, or may still be changing. The walk
// goes from descriptor to descriptor, follows no link, and opens nothing but folders.
//
//   TRY(walk_tree(top, {.depth = 32}, [&](const WalkEntry& entry) -> Result<WalkStep> {
//     if (entry.name == ".git") return WalkStep::skip;
//     if (S_ISREG(entry.status.st_mode)) files.push_back(entry.path);
//     return WalkStep::go_on;
//   }));
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "runtime/base/result.h"
#include "runtime/base/units.h"

namespace policyc {

struct WalkLimits {
  // Of the deepest folder that is listed; the top is 0. No path names one deeper than this default.
  std::size_t depth = 2048;
  std::size_t entries = SIZE_MAX;
};

struct WalkEntry {
  int folder;  // holds the entry, and is open during the visit
  std::string name;
  std::string path;   // from the top: "a/b/name"
  std::size_t depth;  // the number of names in `path`
  struct stat status;
};

enum class WalkStep : std::uint8_t {
  go_on,  // into the entry, if it is a folder
  skip,   // past it
  stop,   // the walk ends, with success
};

// Something that the walk cannot see.
struct WalkProblem {
  enum class Kind : std::uint8_t {
    cannot_examine,    // the entry at `path`
    cannot_open,       // the folder at `path`, as in the rest
    cannot_list,       //
    too_deep,          //
    too_many_entries,  // comes once for each folder that is left unfinished
  };
  Kind kind;
  std::string path;   // empty for the top
  std::size_t depth;  // the number of names in `path`
  Error error;        // a ready message; in the first three kinds it has the system_code
};

using WalkVisitor = std::function<Result<WalkStep>(const WalkEntry&)>;
// Success lets the walk go on without what it could not see.
using WalkProblemHandler = std::function<Result<>(const WalkProblem&)>;

// Visits all that is beneath the folder `top`, depth first and by name, and a folder before it is
// opened. An error from either function ends the walk. With no handler, so does any problem.
Result<> walk_tree(int top, const WalkLimits& limits, const WalkVisitor& visit,
                   const WalkProblemHandler& on_problem = {});

inline constexpr std::size_t output_depth_limit = 32;  // folders above a file
inline constexpr std::size_t output_path_limit = 2048;
inline constexpr std::size_t output_entry_limit = 1'000'000;

struct FolderEntry {
  std::string path;
  mode_t mode = 0;
  nlink_t links = 0;
  Size size;  // apparent, so a hole counts
};

enum class Folders : std::uint8_t { unlisted, listed };
// A path in an error is shortened, and could then end in the middle of a secret, past all masking.
enum class PathInError : std::uint8_t { shown, left_out };

// The walk as a list, within the limits on a job's outputs. Fails unless it has seen everything.
Result<std::vector<FolderEntry>> list_tree(int top, Folders folders = Folders::unlisted,
                                           PathInError path_in_error = PathInError::shown);

}  // namespace policyc
