#include "compiler/check/foreign_words.h"

#include <fmt/core.h>

#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

struct Translation {
  std::string_view words;  // in lower case, without `_`, between spaces
  Block home;
  std::string_view ours;
};

constexpr Translation translations[] = {
    {" description ", Block::policy, "purpose"},
    {" resources ulimits ", Block::policy, "limits { … }"},
    {" seccomp seccompprofile ", Block::policy, "syscalls { … }"},
    {" egress ", Block::policy, "network NAME { … }"},
    {" mem memlimit ram ", Block::limits, "memory"},
    {" cpus cores ", Block::limits, "cpu"},
    {" pids pidslimit nproc ", Block::limits, "processes"},
    {" nofile ", Block::limits, "open_files"},
    {" timeout deadline activedeadlineseconds ", Block::limits, "time"},
    {" stopgraceperiod terminationgraceperiodseconds ", Block::limits, "grace"},
    {" entrypoint cmd command ", Block::process, "run [\"/usr/bin/program\"]"},
    {" environment ", Block::process, "env NAME = \"value\""},
    {" workingdir cwd ", Block::process, "workdir"},
    {" mount mounts volume volumes volumemounts bind hostpath ", Block::filesystem,
     R"(read host "/source" as "/path")"},
    {" tmpfs emptydir ", Block::filesystem, "scratch \"/path\""},
    {" defaultaction ", Block::syscalls, "default"},
};

struct Needless {
  std::string_view words;
  std::string_view why;
};

constexpr Needless needless[] = {
    {" user runasuser runasnonroot privileged capadd capdrop capabilities securitycontext ",
     "a job always runs unprivileged"},
    {" readonly readonlyrootfilesystem ", "what a policy mounts is always read-only"},
    {" expose ports ", "nothing can connect to a job"},
    {" networkmode ", "a job has no network unless a `network` block grants it"},
    {" copy ", "a job's files come from `--code` and `--input` when it is run"},
    {" from ", "a policy takes its base from a profile, as in `use python.script`"},
    {" apiversion kind ", "a file needs only `policy NAME { … }`"},
};

}  // namespace

std::optional<std::string> hint_for_foreign_word(std::string_view word,
                                                 std::optional<Block> place) {
  std::string key = fmt::format(" {} ", to_lower_ascii(word));
  std::erase(key, '_');
  // The blocks that have names have settings of their own that these words may be slips for.
  const bool is_general = !place || place == Block::policy || place == Block::process ||
                          place == Block::filesystem || place == Block::limits;
  for (const auto& [words, home, ours] : translations) {
    if (!words.contains(key)) continue;
    if (home == place) return fmt::format("write `{}`", ours);
    if (is_general) return fmt::format("write `{}` directly in `{}`", ours, to_string(home));
  }
  for (const auto& [words, why] : needless) {
    if (is_general && words.contains(key)) return fmt::format("remove it: {}", why);
  }
  return std::nullopt;
}

}  // namespace policyc::compiler
