#include "compiler/model/settings.h"

#include <algorithm>
#include <array>

#include "runtime/base/units.h"

namespace policyc::compiler {
namespace {

using Type = SettingType;
using AmountReader = Amount (*)(const Policy&);
using enum Presence;

constexpr std::uint64_t mebibyte = 1ULL << 20;
constexpr std::uint64_t gibibyte = 1ULL << 30;
constexpr std::uint64_t tebibyte = 1ULL << 40;
constexpr std::uint64_t hour = 3'600'000;
constexpr std::uint64_t year = 8760 * hour;
constexpr std::string_view redirect_choices = "none same_host granted";

#define POLICYC_WORD(name, ...) " " #name
constexpr auto boundary_choices = std::string_view(POLICYC_BOUNDARY_KINDS(POLICYC_WORD)).substr(1);
#undef POLICYC_WORD

template <typename T>
std::uint64_t number_of(T value) {
  return static_cast<std::uint64_t>(value);
}
std::uint64_t number_of(Size size) { return size.bytes; }
std::uint64_t number_of(Duration duration) { return number_of(duration.count()); }

// Reads the setting at the end of a chain of members.
template <auto... members>
Amount read(const Policy& policy) {
  const auto& setting = (policy.*....*members);
  return {number_of(setting.value), setting.origin};
}

std::uint64_t time_on_all_cores(const Limits& limits) {
  return ((number_of(limits.time) * limits.cpu_millicores) + 999) / 1000;
}

// clang-format off
constexpr SettingInfo settings[] = {
    {Block::policy, "purpose", Type::text, required, "", "The one effect the job may have"},
    {Block::policy, "version", Type::text, defaulted, "\"0\"", "Recorded in requests and receipts"},
    {Block::policy, "boundary", Type::choice, defaulted, "process",
     "What separates the job from the host", 0, 0, boundary_choices,
     Grant{read<&Policy::boundary>, "run behind the {} boundary", Wider::if_smaller}},
    {Block::policy, "image", Type::image, defaulted, "host",
     "Where `read` and `execute` find their files. Or one image's digest, `\"sha256:…\"`",
     0, 0, "host pinned"},
    {Block::policy, "undeclared_outputs", Type::choice, defaulted, "reject",
     "Whether a file in `/out` that no output declares rejects the export, or is dropped and listed",
     0, 0, "reject discard",
     Grant{read<&Policy::undeclared_outputs>, "be accepted with an undeclared file in /out"}},
    {Block::policy, "unwritten", Type::choice, defaulted, "free",
     "Only in a ceiling: whether what it does not write is free, or bound as its default is", 0, 0, "free bound"},

    {Block::process, "env", Type::variable, keyed, "none", "A variable of the job's environment"},
    {Block::process, "stdin", Type::size, defaulted, "0B",
     "The most that a request may supply on standard input", 0, tebibyte, "",
     Grant{read<&Policy::process, &ProcessBlock::stdin_limit>, "read {} from standard input"}},
    {Block::process, "workdir", Type::path, defaulted, "\"/tmp\"", "The folder that the job starts in"},
    {Block::process, "code", Type::files, derived, "none",
     "Files that are frozen into the bundle and appear in `/code`. A request then brings no code"},

    {Block::run, "arguments", Type::arguments, derived, "any",
     "A pattern or `any` for each argument after the program, and a last `rest` for any more", 0, 0, "any rest"},

    {Block::scratch, "size", Type::size, defaulted, "64MiB", "All its files together", 1, 64 * tebibyte},
    {Block::scratch, "files", Type::count, defaulted, "10_000", "How many files and folders it holds",
     1, 100'000'000},
    {Block::scratch, "executable", Type::boolean, defaulted, "false", "Whether its files may be run"},

    {Block::syscalls, "default", Type::action, defaulted, "EPERM",
     "What happens to a call that no rule matches", 0, 0, "kill log allow"},

    {Block::limits, "memory", Type::size, defaulted, "512MiB",
     "Memory, with no swap. Scratch folders and `/out` count toward it", mebibyte, 64 * tebibyte, "",
     Grant{&Limits::memory, "use {} of memory"}},
    {Block::limits, "processes", Type::count, defaulted, "64",
     "Processes and threads at one time", 1, 4'000'000, "",
     Grant{&Limits::processes, "have {} processes"}},
    {Block::limits, "cpu", Type::cores, defaulted, "2",
     "Cores. A job that wants more is slowed down", 10, 4'096'000, "",
     Grant{&Limits::cpu_millicores, "use {} cores"}},
    {Block::limits, "open_files", Type::count, defaulted, "1024",
     "Open descriptors in each process", 4, 1'048'576, "",
     Grant{&Limits::open_files, "hold {} files open"}},
    {Block::limits, "terminals", Type::count, defaulted, "0",
     "Private pseudo-terminals at one time", 0, 1024, "",
     Grant{&Limits::terminals, "open {} pseudo-terminals"}},
    {Block::limits, "code", Type::size, defaulted, "16MiB",
     "All the files in `/code` together", 1, tebibyte, "",
     Grant{&Limits::code, "bring {} of code"}},
    {Block::limits, "time", Type::duration, defaulted, "60s",
     "Time by the clock", 1, year, "",
     Grant{&Limits::time, "run for {}"}},
    {Block::limits, "cpu_time", Type::duration, derived, "`time` × `cpu`",
     "Processor time of all processes together", 1, 4096 * year, "",
     Grant{&Limits::cpu_time, "use {} of processor time", Wider::if_larger, time_on_all_cores, "time cpu"}},
    {Block::limits, "grace", Type::duration, defaulted, "2s",
     "From SIGTERM, or from the first process's end, to SIGKILL", 0, hour, "",
     Grant{&Limits::grace, "run for {} after SIGTERM"}},
    {Block::limits, "log", Type::size, defaulted, "1MiB",
     "Standard output and error together", 1, 64 * gibibyte, "",
     Grant{&Limits::log, "print {}"}},

    {Block::input, "files", Type::patterns, defaulted, "\"**\"",
     "Which files are taken. The extension's letter case is ignored"},
    {Block::input, "exclude", Type::patterns, derived, "none",
     "Files and folders that are left out. A folder goes with all that is in it"},
    {Block::input, "gitignore", Type::boolean, defaulted, "false",
     "Whether the files that git would ignore are left out"},
    {Block::input, "count", Type::range, defaulted, "1..10_000", "How many files", 0, 100'000},
    {Block::input, "size", Type::size, defaulted, "100MiB", "All its files together", 1, 64 * tebibyte},
    {Block::input, "writable", Type::boolean, defaulted, "false",
     "Whether the job gets a private copy that it may change, up to `size`"},
    {Block::input, "new_files", Type::count, defaulted, "10_000",
     "How many files and folders the job may add to a writable input", 1, 100'000'000},
    {Block::input, "executable", Type::boolean, defaulted, "false", "Whether its files may be run"},

    {Block::output, "path", Type::patterns, required, "", "Its files, relative to `/out`"},
    {Block::output, "type", Type::choices, required, "", "What each file must be", 0, 0,
     "json jsonl csv text xml patch png jpeg svg pdf html xlsx zip tar binary markdown docx pptx notebook parquet layer"},
    {Block::output, "changes", Type::text, derived, "none",
     "A writable input's name. The runtime then writes this output: a patch of what the job changed there"},
    {Block::output, "schema", Type::schema, derived, "none",
     "A JSON Schema file, read at compile time and frozen into the bundle"},
    {Block::output, "count", Type::range, defaulted, "1", "How many files", 0, 100'000},
    {Block::output, "size", Type::size, defaulted, "10MiB", "Each file", 1, tebibyte},
    {Block::output, "total", Type::size, derived, "`size` × the largest `count`",
     "All its files together", 1, 64 * tebibyte},
    {Block::output, "when", Type::choice, defaulted, "accepted",
     "With `always`, it is also exported from a job that failed or was stopped", 0, 0,
     "accepted always"},
    {Block::output, "invalid_files", Type::choice, defaulted, "reject",
     "Whether a file that fails inspection rejects the export, or is held back while the others leave",
     0, 0, "reject discard"},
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

    {Block::secret, "purpose", Type::text, required, "", "What it gives access to"},
    {Block::secret, "header", Type::header, derived, "none",
     "The header that carries it, with `{}` in its place"},
    {Block::secret, "basic", Type::user, derived, "none",
     "A user name. The secret is sent as its password, by Basic authentication"},
    {Block::secret, "lifetime", Type::duration, derived, "`limits.time`, and 5min more with a `fetch`",
     "How long it may be used after it is issued", 1, 2 * year},

    {Block::network, "purpose", Type::text, required, "", "Why the job needs this host"},
    {Block::network, "host", Type::host, required, "",
     "A name, an IP address, or `*.` and a name for every name beneath that one"},
    {Block::network, "protocol", Type::choice, defaulted, "https", "`http` and `tcp` need a `because`",
     0, 0, "https http tcp"},
    {Block::network, "port", Type::count, derived, "443, or 80 for `http`", "The server's port. `tcp` needs one", 1, 65535},
    {Block::network, "addresses", Type::addresses, defaulted, "public",
     "Or the ranges that the host may resolve to. One that is not public needs a `because`",
     0, 0, "public"},
    {Block::network, "query", Type::query, defaulted, "none",
     "Or the names that a URL's query may hold", 0, 0, "none any"},
    {Block::network, "redirects", Type::choice, defaulted, "none",
     "Where a redirect may lead: `granted` is any URL that the policy allows", 0, 0, redirect_choices},
    {Block::network, "credential", Type::secret, derived, "none", "The secret that is added to each request"},
    {Block::network, "requests", Type::count, defaulted, "100", "How many requests, or `tcp` connections, are allowed, whether or not they reach a server",
     1, 1'000'000'000},
    {Block::network, "upload", Type::size, defaulted, "1MiB", "All request bodies, messages or streams together", 0, tebibyte},
    {Block::network, "download", Type::size, defaulted, "100MiB", "All response bodies, messages or streams together",
     1, 64 * tebibyte},
    {Block::network, "response", Type::size, defaulted, "10MiB", "Each response body or WebSocket message", 1, tebibyte},
    {Block::network, "expires", Type::duration, derived, "`limits.time`",
     "How long the grant lasts, from the job's start", 1, year},

    {Block::allow, "schema", Type::schema, derived, "none",
     "A JSON Schema file that the request's body must satisfy, frozen into the bundle"},

    {Block::fetch, "url", Type::url, required, "", "What to download. Its last segment names the file"},
    {Block::fetch, "digest", Type::digest, derived, "none",
     "The file's SHA-256. Without it, `url` needs a `because`"},
    {Block::fetch, "size", Type::size, defaulted, "100MiB", "The most that the file may hold", 1, tebibyte},
    {Block::fetch, "protocol", Type::choice, defaulted, "https",
     "The same as the URL's. `http` needs a `because`", 0, 0, "https http"},
    {Block::fetch, "addresses", Type::addresses, defaulted, "public", "As in `network`", 0, 0, "public"},
    {Block::fetch, "redirects", Type::choice, defaulted, "none",
     "`same_host` allows any path there, and `granted` also what a `network` block allows",
     0, 0, redirect_choices},
    {Block::fetch, "credential", Type::secret, derived, "none", "The secret that is added to the request"},

    {Block::packages, "purpose", Type::text, derived, "a standard one", "Why the job needs these packages"},
    {Block::packages, "ecosystem", Type::choice, required, "", "The registry's protocol", 0, 0, "npm pypi"},
    {Block::packages, "registry", Type::registry, required, "", "The registry's host, or its URL"},
    {Block::packages, "files", Type::registry, derived, "the registry's host", "The host or URL that serves the packages' files"},
    {Block::packages, "allow", Type::names, derived, "any", "The only packages that pass. A name may end in `*`"},
    {Block::packages, "deny", Type::names, derived, "none", "Packages that never pass. The lists of all profiles add up"},
    {Block::packages, "lockfile", Type::paths, derived, "none",
     "Files in `/code` or an input. A package passes only if one of them has its digest"},
    {Block::packages, "min_age", Type::duration, defaulted, "0s", "How long ago a release must have been published", 0, 10 * year},
    {Block::packages, "severity", Type::choice, defaulted, "any",
     "The worst advisory that a version may have. All but `any` need the host's advisories", 0, 0,
     "none low medium high critical any"},
    {Block::packages, "database_age", Type::duration, defaulted, "7d", "How old those advisories may be", 1, 10 * year},
    {Block::packages, "scripts", Type::boolean, defaulted, "false",
     "Whether npm runs install scripts, and pip gets source archives. It needs a `because`"},

    {Block::layer, "from", Type::file, derived, "required, but for a ceiling", "The policy whose jobs make it"},
    {Block::layer, "output", Type::text, derived, "the block's name, or the only layer", "Which output of that policy it is"},
    {Block::layer, "path", Type::path, required, "", "Where the job finds it. It may be inside an input or `/code`"},
    {Block::layer, "optional", Type::boolean, defaulted, "false", "Whether a request may leave it out. The folder is then empty"},
    {Block::layer, "executable", Type::boolean, defaulted, "false", "Whether its files may be run"},
    {Block::layer, "writable", Type::boolean, defaulted, "false", "Whether the job gets a private overlay that it may change"},
    {Block::layer, "size", Type::size, defaulted, "64MiB", "All that the job adds or changes in a writable layer", 1, 64 * tebibyte},
    {Block::layer, "files", Type::count, defaulted, "10_000", "How many files and folders that may be", 1, 100'000'000},

    {Block::verify, "policy", Type::file, required, "", "The policy of the verifier's own sandbox"},
    {Block::verify, "code", Type::files, derived, "none",
     "Files that are frozen into the bundle, and appear in `/code` under their base names"},
    {Block::verify, "command", Type::command, required, "", "The program and its arguments"},

    {Block::approval, "require", Type::count, keyed, "`require 1 approver`",
     "How many distinct keys with a role must approve", 1, 64},
    {Block::approval, "valid", Type::duration, defaulted, "15min",
     "The longest that a request may wait to start", 1, year, "",
     Grant{read<&Policy::approval, &ApprovalBlock::valid>, "start {} after the request was made"}},

    {Block::session, "purpose", Type::text, required, "", "Why these steps may share a sandbox"},
    {Block::session, "steps", Type::count, defaulted, "100",
     "Commands and cells. With 0, the policy has no sessions", 0, 20'000},
    {Block::session, "step_time", Type::duration, derived, "`limits.time`",
     "Each step. One that passes it is ended with its descendants, and the session goes on", 1, year},
    {Block::session, "idle", Type::duration, defaulted, "15min",
     "With no step running for this long, the session closes", 1, year},
    {Block::session, "upload", Type::size, defaulted, "100MiB", "All that steps bring in", 0, tebibyte},
    {Block::session, "download", Type::size, defaulted, "100MiB", "All that steps print or read out", 0, tebibyte},
    {Block::session, "ports", Type::ports, derived, "none",
     "Ports of the job's loopback that a step may connect to"},
    {Block::session, "exports", Type::count, defaulted, "10", "Exports before the closing one", 0, 100},
    {Block::session, "terminal", Type::boolean, defaulted, "false", "Whether a step may have a pseudo-terminal"},
    {Block::session, "step_env", Type::query, defaulted, "none", "Or the variables that a step may set", 0, 0, "none any"},
    {Block::session, "interpreter", Type::choice, defaulted, "none",
     "A process that keeps its variables between cells", 0, 0, "none python node"},
    {Block::session, "preload", Type::command, derived, "none",
     "Modules that the interpreter imports before the first cell"},
    {Block::session, "require", Type::count, keyed, "as in `approval`",
     "How many distinct keys with a role must sign each step", 1, 64},

    {Block::test, "policy", Type::file, derived, "this file", "The file of the policy that is tested"},
    {Block::test, "snapshot", Type::file, derived, "none", "A file that holds the policy's whole meaning"},
    {Block::test, "command", Type::command, derived, "none", "The program and arguments of a real job"},
    {Block::test, "code", Type::file, derived, "none", "A file or folder that the job sees in `/code`"},
    {Block::test, "input", Type::files, keyed, "none", "Files or folders that the job sees in `/in/NAME`"},
    {Block::test, "stdin", Type::file, derived, "none", "A file for the job's standard input"},
    {Block::test, "outcome", Type::choice, defaulted, "accepted",
     "How the job must end. The text of a `because` must be part of why it was not accepted",
     0, 0, "accepted rejected stopped refused"},
    {Block::test, "golden", Type::file, derived, "none", "A folder that holds exactly what the job must export"},
};
// clang-format on

constexpr bool is_whole_limit(const SettingInfo& row) {
  if (!row.grant || (row.presence == derived) == row.grant->sources.empty()) return false;
  const auto& field = row.grant->field;
  if (row.type == Type::size) return std::holds_alternative<Size Limits::*>(field);
  if (row.type == Type::duration) return std::holds_alternative<Duration Limits::*>(field);
  return std::holds_alternative<std::uint64_t Limits::*>(field);
}

static_assert(std::ranges::is_sorted(settings, {}, &SettingInfo::block));
static_assert(std::ranges::all_of(settings,
                                  [](const SettingInfo& row) {
                                    return row.block != Block::limits || is_whole_limit(row);
                                  }),
              "a limit needs a member of its own type, and a derived one needs its sources");

void with_member(const SettingInfo& limit, auto use) {
  std::visit(
      [&]<typename Field>(Field field) {
        if constexpr (std::is_member_pointer_v<Field>) {
          use(field);
        } else {
          broken_invariant("a setting is taken for a limit");
        }
      },
      limit.grant->field);
}

}  // namespace

std::span<const SettingInfo> all_settings() { return settings; }

std::span<const SettingInfo> settings_of(Block block) {
  return std::ranges::equal_range(settings, block, {}, &SettingInfo::block);
}

const SettingInfo* find_setting(Block block, std::string_view name) {
  const auto rows = settings_of(block);
  const auto found = std::ranges::find(rows, name, &SettingInfo::name);
  return found == rows.end() ? nullptr : &*found;
}

std::string_view to_string(Block block) {
  static constexpr std::array<std::string_view, 19> names{
      "policy", "process", "run",      "filesystem", "scratch", "syscalls", "limits",
      "input",  "output",  "secret",   "network",    "allow",   "fetch",    "packages",
      "layer",  "verify",  "approval", "session",    "test"};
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

Amount amount_of(const SettingInfo& setting, const Policy& policy) {
  if (const auto* read = std::get_if<AmountReader>(&setting.grant->field)) return (*read)(policy);
  return {amount_of(setting, policy.limits.values), policy.limits.origin_of(setting.name)};
}

std::uint64_t amount_of(const SettingInfo& limit, const Limits& limits) {
  std::uint64_t amount = 0;
  with_member(limit, [&](auto member) { amount = number_of(limits.*member); });
  return amount;
}

void set_amount(const SettingInfo& limit, Limits& limits, std::uint64_t amount) {
  with_member(limit, [&]<typename T>(T Limits::* member) { limits.*member = T(amount); });
}

Origin LimitsBlock::origin_of(std::string_view name) const {
  if (find_setting(Block::limits, name) == nullptr) broken_invariant("an unknown limit");
  const auto found = origins.find(name);
  return found == origins.end() ? Origin{} : found->second;
}

}  // namespace policyc::compiler
