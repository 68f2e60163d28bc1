#include "compiler/check/settings.h"

#include <algorithm>
#include <array>
#include <set>

#include "runtime/support/text.h"
#include "runtime/support/units.h"

namespace policyc {
namespace {

using Type = SettingType;
using enum Presence;

constexpr std::uint64_t mebibyte = 1ULL << 20;
constexpr std::uint64_t gibibyte = 1ULL << 30;
constexpr std::uint64_t tebibyte = 1ULL << 40;
constexpr std::uint64_t hour = 3'600'000;
constexpr std::uint64_t year = 8760 * hour;

// clang-format off
constexpr SettingInfo settings[] = {
    {Block::policy, "purpose", Type::text, required, "", "The one effect the job may have"},
    {Block::policy, "version", Type::text, defaulted, "\"0\"", "Recorded in requests and receipts"},
    {Block::policy, "boundary", Type::choice, defaulted, "process",
     "What separates the job from the host", 0, 0, "process", "gvisor"},
    {Block::policy, "image", Type::choice, defaulted, "host",
     "Where `read` and `execute` find their files", 0, 0, "host", "pinned"},
    {Block::policy, "undeclared_outputs", Type::choice, defaulted, "reject",
     "Whether a file in `/out` that no output declares rejects the export, or is dropped and listed",
     0, 0, "reject discard"},

    {Block::process, "env", Type::variable, keyed, "none", "A variable of the job's environment"},
    {Block::process, "stdin", Type::size, defaulted, "0B",
     "The most that a request may supply on standard input", 0, tebibyte},
    {Block::process, "workdir", Type::path, defaulted, "\"/tmp\"", "The folder that the job starts in"},

    {Block::scratch, "size", Type::size, defaulted, "64MiB", "All its files together", 1, 64 * tebibyte},
    {Block::scratch, "files", Type::count, defaulted, "10_000", "How many files and folders it holds",
     1, 100'000'000},
    {Block::scratch, "executable", Type::boolean, defaulted, "false", "Whether its files may be run"},

    {Block::syscalls, "default", Type::action, defaulted, "EPERM",
     "What happens to a call that no rule matches", 0, 0, "kill log allow"},

    {Block::limits, "memory", Type::size, defaulted, "512MiB",
     "Memory, with no swap. Scratch folders and `/out` count toward it", mebibyte, 64 * tebibyte},
    {Block::limits, "processes", Type::count, defaulted, "64", "Processes and threads at one time",
     1, 4'000'000},
    {Block::limits, "cpu", Type::cores, defaulted, "2", "Cores. A job that wants more is slowed down",
     10, 4'096'000},
    {Block::limits, "open_files", Type::count, defaulted, "1024", "Open descriptors in each process",
     4, 1'048'576},
    {Block::limits, "code", Type::size, defaulted, "16MiB", "All the files in `/code` together",
     1, tebibyte},
    {Block::limits, "time", Type::duration, defaulted, "60s", "Time by the clock", 1, year},
    {Block::limits, "cpu_time", Type::duration, derived, "`time` × `cpu`",
     "Processor time of all processes together", 1, 4096 * year},
    {Block::limits, "grace", Type::duration, defaulted, "2s", "From SIGTERM to SIGKILL", 0, hour},
    {Block::limits, "log", Type::size, defaulted, "1MiB", "Standard output and error together",
     1, 64 * gibibyte},

    {Block::input, "files", Type::patterns, defaulted, "\"**\"",
     "Which files are taken. The extension's letter case is ignored"},
    {Block::input, "count", Type::range, defaulted, "1..10_000", "How many files", 0, 100'000},
    {Block::input, "size", Type::size, defaulted, "100MiB", "All its files together", 1, 64 * tebibyte},
    {Block::input, "writable", Type::boolean, defaulted, "false",
     "Whether the job gets a private copy that it may change, up to `size`"},
    {Block::input, "executable", Type::boolean, defaulted, "false", "Whether its files may be run"},

    {Block::output, "path", Type::patterns, required, "", "Its files, relative to `/out`"},
    {Block::output, "type", Type::choices, required, "", "What each file must be", 0, 0,
     "json jsonl csv text xml patch png jpeg svg pdf html xlsx zip tar binary"},
    {Block::output, "schema", Type::schema, derived, "none",
     "A JSON Schema file, read at compile time and frozen into the bundle"},
    {Block::output, "count", Type::range, defaulted, "1", "How many files", 0, 100'000},
    {Block::output, "size", Type::size, defaulted, "10MiB", "Each file", 1, tebibyte},
    {Block::output, "total", Type::size, derived, "`size` × the largest `count`",
     "All its files together", 1, 64 * tebibyte},
    {Block::output, "when", Type::choice, defaulted, "accepted",
     "With `always`, it is also exported from a job that failed or was stopped", 0, 0,
     "accepted always"},
    {Block::output, "scan", Type::scan_rules, derived, "none",
     "A file of YARA rules, frozen into the bundle. A match rejects the file"},
    {Block::output, "entries", Type::count, defaulted, "10_000",
     "Members of one archive, with those of the archives inside it", 1, 1'000'000},
    {Block::output, "expanded", Type::size, defaulted, "100MiB",
     "Those members together, unpacked", 1, tebibyte},
    {Block::output, "depth", Type::count, defaulted, "1",
     "Levels of archives: 1 allows no archive inside an archive", 1, 8},
    {Block::output, "permit", Type::choices, derived, "none",
     "Content that is otherwise rejected. It needs a `because`", 0, 0,
     "formulas active_content executables"},

    {Block::verify, "policy", Type::file, required, "", "The policy of the verifier's own sandbox"},
    {Block::verify, "code", Type::files, derived, "none",
     "Files that are frozen into the bundle, and appear in `/code` under their base names"},
    {Block::verify, "command", Type::command, required, "", "The program and its arguments"},

    {Block::approval, "require", Type::count, keyed, "`require 1 approver`",
     "How many distinct keys with a role must approve", 1, 64},
    {Block::approval, "valid", Type::duration, defaulted, "15min",
     "The longest that a request may wait to start", 1, year},
};
// clang-format on

}  // namespace

std::span<const SettingInfo> all_settings() { return settings; }

const SettingInfo* find_setting(Block block, std::string_view name) {
  const auto* found = std::ranges::find_if(settings, [&](const SettingInfo& setting) {
    return setting.block == block && setting.name == name;
  });
  return found == std::end(settings) ? nullptr : found;
}

std::string_view to_string(Block block) {
  static constexpr std::array<std::string_view, 10> names{
      "policy", "process", "filesystem", "scratch", "syscalls",
      "limits", "input",   "output",     "verify",  "approval"};
  return names.at(static_cast<std::size_t>(block));
}

std::string quantity_text(const SettingInfo& setting, std::uint64_t quantity) {
  switch (setting.type) {
    case Type::size:
      return to_string(Size{quantity});
    case Type::duration:
      return to_string(Duration{static_cast<std::int64_t>(quantity)});
    case Type::cores:
      return fmt::format("{}", static_cast<double>(quantity) / 1000);
    default:
      return std::to_string(quantity);
  }
}

bool is_choice_word(std::string_view word) {
  static const std::set<std::string_view> words = [] {
    std::set<std::string_view> all;
    for (const SettingInfo& setting : settings) {
      for (const std::string_view list : {setting.choices, setting.unsupported_choices}) {
        for (const std::string_view choice : split(list, ' ')) all.insert(choice);
      }
    }
    return all;
  }();
  return words.contains(word);
}

}  // namespace policyc
