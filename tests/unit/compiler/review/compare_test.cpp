#include <algorithm>

#include "compiler/analysis/job_tree.h"
#include "compiler/model/evaluate.h"
#include "compiler/model/settings.h"
#include "compiler/review/diff.h"
#include "compiler/review/lifts.h"
#include "compiler/review/unbound.h"
#include "runtime/rules/syscalls/syscall_table.h"
#include "tests/unit/compiler/review/comparing.h"
#include "tests/unit/compiler/review/output_texts.h"

namespace policyc::compiler {
namespace {

std::string verify(const std::string& name, const std::string& policy,
                   const std::string& program = "command = [\"x\"]") {
  return fmt::format("verify {} {{ policy = \"{}.policy\"; {} }}\n", name, policy, program);
}

constexpr const char* fetch_a = "fetch a { url = \"https://a.test/a\" }\n";
constexpr const char* pinned = "image = pinned\n";
std::string one_image(int number) { return fmt::format("image = \"sha256:{:064}\"\n", number); }

std::string files(const std::string& rules) { return "filesystem { " + rules + " }\n"; }
std::string calls(const std::string& rules) { return "syscalls { " + rules + " }\n"; }

TEST_CASE("each domain finds its widenings, and nothing else") {
  const std::vector<Case> cases{
      {"boundary = gvisor", "", "boundary"},
      {"", "boundary = gvisor", ""},
      {pinned, "", "image"},
      {files(R"(read "/a")"), pinned + files(R"(read "/a")"), "image"},
      {"", one_image(1), "image"},
      {pinned, one_image(1), ""},
      {one_image(1), pinned, "image"},
      {one_image(1), one_image(2), "image"},
      {pinned + files(R"(read "/a")"), pinned + files(R"(read host "/a")"), "/a"},
      {files(R"(read "/a")"), pinned + files(R"(read host "/a")"), "image"},
      {files(R"(read "/var")"), files(R"(read "/var/run")"), "/var/run"},
      {files(R"(read "/var")"), files(R"(read "/var/log")"), ""},
      {files(R"(read "/v"; link "/c" to "/v/c")"), files(R"(read "/v"; read "/v/c" as "/c")"),
       "/c?"},
      {files(R"(read "/")"), files(R"(read "/dev/shm")"), "/dev/shm"},
      {files(R"(read "/a"; read "/a" as "/b"; hide "/a/k")"), files(R"(read "/a" as "/b")"),
       "/b/k"},
      {"assert limits.time <= 1h", "assert limits.time < 1h", ""},
      {"assert limits.time < 1h", "assert limits.time <= 1h", "assert limits.time"},
      {"assert limits.cpu >= 1", "assert limits.cpu == 2", ""},
      {"assert limits.cpu != 1", "assert limits.cpu >= 1", "assert limits.cpu"},
      {"assert inputs.size <= 1GiB", "assert outputs.total <= 1GiB", "assert inputs.size"},
      {calls("kill chroot"), "", "chroot"},
      {calls("deny chroot with EACCES"), "", ""},
      {"", calls("deny clone3 with ENOSYS"), ""},
      {"expect { denials == 0 }",
       "expect { denials == 0 }\n" + calls("deny [clone3, sync] with ENOSYS"), "clone3"},
      {"", calls("allow open"), "open"},
      {calls("allow close if fd < 3"), calls("allow close if fd <= 3"), "close"},
      {files(R"(read "/a"; hide "/a/k")"), files(R"(read "/a")"), "/a/k"},
      {files(R"(read "/a")"), files(R"(execute "/a")"), "/a"},
      {files(R"(read "/a" as "/m")"), files(R"(read "/b" as "/m")"), "/m"},
      {files(R"(read "/a"; read "/b" as "/a/k")"),
       files(R"(read "/a"; read "/b" as "/a/k" optional)"), "/a/k"},
      {files(R"(read "/a"; read "/b" as "/a/k" optional)"), files(R"(read "/a")"), "/a/k"},
      {files(R"(read ["/a", "/b"]; link "/l" to "a")"),
       files(R"(read ["/a", "/b"]; link "/l" to "b")"), "/l"},
      {files(R"(read "/dev/null")"), files(R"(device "/dev/null")"), "/dev/null"},
      {files(R"(scratch "/t")"), files(R"(scratch "/t"; scratch "/t/u")"),
       "size of /t; files of /t"},
      {R"(process { run "/a/*" })", R"(process { run ["/a/b*", "/a/**"] })", "run /a/**"},
      {R"(process { env A = "1" })", "", "env A"},
      {"", "limits { time = 2min }", "time"},
      {"limits { cpu_time = 1s }", "", "cpu_time"},
      {R"(input a { files = "*.csv" })", R"(input a { files = "*.CSV"; count = 0..5 })",
       "count of input a"},
      {"input a {}", "input b {}", "input b"},
      {"approval { require 2 a }", "approval { require 1 a; require 9 b }", "require a"},
      {"", "approval { require 1 gateway }", "require approver"},
      {"input a {}", "input a { writable = true }", "writable of input a"},
      {verify("v", "a"), "", "verifier v"},
      {"", verify("v", "a"), ""},
      {"", verify("v", "b"), "chroot of verifier v"},
      {verify("v", "a"), verify("w", "a"), ""},
      {verify("v", "a") + verify("w", "b"), verify("w", "a") + verify("v", "b"), ""},
      {verify("v", "a") + verify("w", "a"), verify("w", "a"), "verifier v"},
      {verify("v", "a"), verify("v", "b"), "chroot of verifier v"},
      {verify("v", "b"), verify("v", "a"), "chroot of verifier v?"},
      {"input a {}\n" + verify("v", "a"), verify("v", "a"), "/in/a of verifier v?"},
      {fetch_a + verify("v", "a"), verify("v", "a"), "/in/a of verifier v?"},
      {"assert never network\n", "assert never network\n" + verify("v", "a"), ""},
      {verify("v", "env"), verify("v", "a"), "env A of verifier v"},
      {verify("v", "a"), verify("v", "a", R"(command = ["x", "-q"]; code = "a.json")"),
       "code of verifier v?; command of verifier v?"},
  };
  for (const Case& each : cases) {
    INFO(each.before, " → ", each.after);
    const Policy before = load(each.before);
    const Policy after = load(each.after);
    CHECK(subjects(diff_policies(before, after).widenings) == each.found);
    CHECK(find_widenings(before, after).empty() == each.found.empty());
  }
}

TEST_CASE("a refactoring is no change") {
  const std::vector<std::pair<std::string, std::string>> pairs{
      {calls("allow [read, write]"),
       calls("allow write; allow read if fd < 3; allow read if fd >= 3")},
      {calls("allow close; deny close if fd == 1"), calls("allow close if fd != 1")},
      {files(R"(read "/a")"), files(R"(read ["/a/b", "/a"])")},
      {files(R"(read "/a"; link "/l" to "a")"), files(R"(read host "/a"; link "/l" to "/a")")},
      {R"(process { run "/a/**/*" })", R"(process { run ["/a/*", "/a/*/*/**"] })"},
      {"", "limits { memory = 512MiB; cpu_time = 2min }\nexpect { exit < 1 }"},
      {"assert never syscall [bpf, ptrace]",
       "assert never syscall bpf\nassert never syscall ptrace"},
  };
  for (const auto& pair : pairs) {
    INFO(pair.first, " → ", pair.second);
    const PolicyDiff diff = diff_policies(load(pair.first), load(pair.second));
    CHECK(subjects(diff.widenings) + subjects(diff.narrowings) + subjects(diff.neutral) == "");
  }
}

TEST_CASE("an errno is neutral, and a removed assertion is not") {
  const PolicyDiff diff = diff_policies(
      load(calls("deny chroot with EACCES") + "assert never read \"/k\"\nassert never network"),
      load(""));
  CHECK(subjects(diff.neutral) == "chroot");
  CHECK(subjects(diff.widenings) == "assert never read /k; assert never network");
  CHECK(diff.narrowings.empty());
  CHECK(diff_policies(load(""), load("assert never network")).is_empty());
}

TEST_CASE("a ceiling binds what it grants and what it sets") {
  const std::string covered = files(R"(read "/a"; read "/b" as "/a/k" optional)");
  const std::string run_tools = R"(process { run "/t/x/*" })";
  const std::string tools = files(R"(execute "/t"; read "/b")") + run_tools;
  const std::string two_inputs = "input data {}\ninput tools { executable = true }";
  const std::string models = files(R"(read host "/srv/m" as "/m"; hide "/m/a/key")");
  const std::vector<Case> cases{
      {"", "limits { memory = 9GiB }\napproval { require 1 gateway }", ""},
      {"limits { memory = 1MiB }", "", "memory"},
      {"limits { cpu_time = 1s }", "", "cpu_time"},
      {"approval { require 1 approver }", "approval { require 1 gateway }", "require approver"},
      {calls("kill chroot"), "", "chroot"},
      {calls("deny chroot with EACCES"), "", ""},
      {"limits { time = 1min; cpu = 2 }", "limits { cpu_time = 1h }", "cpu_time"},
      {"limits { time = 1min }", "limits { cpu_time = 1h }", ""},
      {"", pinned, "image"},
      {pinned + files(R"(read host "/a")"), pinned + files(R"(read "/a")"), "the image's /a"},
      {files(R"(read "/var")"), files(R"(read "/var/run")"), "the host's /var/run"},
      {covered, files(R"(read "/a")"), "the host's /a/k"},
      {covered, covered, ""},
      {tools, files(R"(read "/b" as "/t/y"; link "/b/l" to "/t/y/z")") + run_tools, "/b/l"},
      {files(R"(link "/fd" to "/proc/self/fd")"), files(R"(scratch "/fd")"), "/fd"},
      {files(R"(link "/results" to "/out")"), files(R"(scratch "/results")"), "/results"},
      {tools, files(R"(read "/b" as "/t/x")") + run_tools, "/t/x"},
      {tools, files(R"(read "/b" as "/t/y")") + run_tools, ""},
      {two_inputs, "input data { executable = true }", "executable of input data"},
      {two_inputs, "input other { executable = true }", ""},
      {"input a { count = 2..3 }", "input a { count = 1..3 }", "count of input a"},
      {"input a { count = 2..3 }", "input b { count = 1..3 }", ""},
      {fetch_a, "input a {}", "input a"},
      {fetch_a, "input b {}", ""},
      {verify("v", "b"), "", "verifier v"},
      {verify("v", "b"), verify("w", "b"), ""},
      {"input any { count = 0..99999 }\n" + verify("v", "a"), verify("v", "a"), ""},
      {"boundary = gvisor", "", "boundary"},
      {"boundary = process\nimage = host", "boundary = gvisor\n" + one_image(1), "image"},
      {pinned, "", "image"},
      {one_image(1), pinned, "image"},
      {pinned + files(R"(read "/a")"), one_image(1) + files(R"(read "/a")"), ""},
      {pinned + files(R"(read "/a")"), pinned + files(R"(read host "/a")"), "the host's /a"},
      {"boundary = gvisor", "boundary = gvisor\n" + verify("v", "a"), ""},
      {"", calls("allow ptrace because \"we must\""), "ptrace"},
      {models, files(R"(read host "/srv/m/b" as "/m/b")"), ""},
      {models, files(R"(read host "/srv/m/b" as "/m/c")"), ""},
      {models, files(R"(read host "/srv/m/b" as "/other")"), "/other"},
      {models, files(R"(read host "/srv/keys" as "/m/b")"), "the host's /srv/keys"},
      {models, files(R"(read host "/srv/m/a" as "/m/b")"), "the host's /srv/m/a/key"},
      {files(R"(scratch "/t")"), files(R"(scratch "/t/u" { size = 9GiB })"), ""},
      {files(R"(scratch "/t" { size = 64MiB })"), files(R"(scratch "/t/u"; scratch "/t/v")"),
       "size of /t"},
      {"", "process { run \"/a\"; env A = \"1\" }\ninput a {}\n" + output("a", "\"a\""), ""},
      {"process { run \"/b\" }", "process { run \"/a\" }", "run /a"},
      {"", "input a { executable = true }", "executable of input a"},
      {"input any { size = 150MiB }", "input a {}", ""},
      {"input any { size = 150MiB }", "input a {}\ninput b {}", "size of input b"},
      {"", "input a { writable = true }", "writable of input a"},
      {"input any { writable = true }", "input a { writable = true }", ""},
      {"", verify("v", "b"), "chroot of verifier v"},
      {calls("allow chroot"), verify("v", "b"), ""},
      {"limits { log = 1kB }", "limits { log = 1kB }\n" + verify("v", "a"), "log of verifier v"},
      {"approval { require 2 a }", "approval { require 2 a }\n" + verify("v", "a"), ""},
  };
  for (const Case& each : cases) {
    INFO(each.after, " within ", each.before);
    CHECK(subjects(find_excess(load(each.after), load(each.before))) == each.found);
  }
}

// Two values that the setting accepts, or fewer if it has no more.
Words samples_of(const SettingInfo& setting) {
  switch (setting.type) {
    case SettingType::text:
    case SettingType::variable:
    case SettingType::patterns:
    case SettingType::user:
    case SettingType::names:
      return {"\"a\"", "\"b\""};
    case SettingType::boolean:
      return {"false", "true"};
    case SettingType::count:
    case SettingType::cores:
    case SettingType::range:
      return {"5", "6"};
    case SettingType::size:
      return {"2MiB", "3MiB"};
    case SettingType::duration:
      return {"1s", "2s"};
    case SettingType::choice:
    case SettingType::choices: {
      auto choices = split(setting.choices, ' ');
      std::erase(choices, "layer");  // It has other settings; test_package_review.py covers them.
      return {choices.begin(), choices.end()};
    }
    case SettingType::path:
      return {"\"/a\"", "\"/b\""};
    case SettingType::schema:
      return {"\"a.json\"", "\"b.json\""};
    case SettingType::action:
      return {"kill", "EPERM"};
    case SettingType::scan_rules:
      return {"\"a.yar\"", "\"b.yar\""};
    case SettingType::file:
    case SettingType::files:
      return {"\"a.policy\"", "\"b.policy\""};
    case SettingType::command:
    case SettingType::arguments:
      return {"[\"a\"]", "[\"b\"]"};
    case SettingType::paths:
      return {"\"/code/a\"", "\"/code/b\""};
    case SettingType::host:
    case SettingType::registry:
      return {"\"a.test\"", "\"b.test\""};
    case SettingType::url:
      return {"\"https://a.test/a\"", "\"https://a.test/b\""};
    case SettingType::digest:
      return {fmt::format("\"sha256:{:064}\"", 1), fmt::format("\"sha256:{:064}\"", 2)};
    case SettingType::image:
      return {"host", "pinned", fmt::format("\"sha256:{:064}\"", 1),
              fmt::format("\"sha256:{:064}\"", 2)};
    case SettingType::header:
      return {"\"A: {}\"", "\"B: {}\""};
    case SettingType::secret:
      return {"one", "two"};
    case SettingType::addresses:
      return {"public", "[\"10.0.0.0/8\"]"};
    case SettingType::ports:
      return {"[80]", "[81]"};
    case SettingType::query:
      return {"none", "[\"a\"]", "any"};
  }
  return {};
}

// A whole block, of a kind that has required settings, that holds `line`, or nothing for other
// settings.
std::string broker_block(const SettingInfo& setting, const std::string& line) {
  const auto unless_set = [&](std::string_view name, std::string_view value) {
    return setting.name == name ? "" : fmt::format("{} = \"{}\"\n", name, value);
  };
  const std::string purpose = unless_set("purpose", "p");
  const std::string network = "network a {\n" + purpose + unless_set("host", "a.test");
  switch (setting.block) {
    case Block::secret:
      return "secret a {\n" + purpose +
             (setting.name == "basic" ? "" : unless_set("header", "A: {}")) + line + "}";
    case Block::network:
      if (line == "protocol = tcp") return network + line + " because \"b\"\nport = 5432\n}";
      return network + "allow GET \"/a\"\n" + line + "}";
    case Block::allow:
      return network + "allow POST \"/a\" {" + line + "}\n}";
    case Block::fetch:
      return "fetch a {\n" +
             unless_set("url", line == "protocol = http" ? "http://a.test/a" : "https://a.test/a") +
             line + "}";
    case Block::packages:
      return "packages a {\n" + unless_set("registry", "r.test") +
             (setting.name == "ecosystem" ? "" : "ecosystem = npm\n") +
             (setting.name == "database_age" ? "severity = low\n" : "") + line +
             (line == "scripts = true" ? " because \"b\"}" : "}");
    case Block::layer:
      return "layer a {\n" + unless_set("from", "a.policy") + unless_set("path", "/l") +
             (setting.name == "writable" ? "" : "writable = true\n") + line + "}";
    default:
      return "";
  }
}

// With no value, the setting's block is there and the setting is not written.
Policy policy_setting(const SettingInfo& setting, const std::string& value) {
  std::string line = value.empty() ? "" : fmt::format("{} = {}", setting.name, value);
  if (const std::string block = broker_block(setting, line); !block.empty()) {
    return load(R"(secret one { purpose = "p"; basic = "u" }
                   secret two { purpose = "p"; basic = "u" }
                  )" +
                block);
  }
  if (setting.name == "env") line = "env A = " + value;
  if (setting.name == "require") line = "require " + value + " role";
  if (setting.name == "new_files") line += "; writable = true";
  if (setting.name == "changes") line += "; type = patch; path = \"p\"";
  if (setting.name == "permit") line += " because \"it is needed\"";
  const std::string opening = setting.block == Block::scratch  ? "filesystem { scratch \"/t\""
                              : setting.block == Block::run    ? "process { run \"/a\""
                              : setting.block == Block::input  ? "input a"
                              : setting.block == Block::verify ? "verify v"
                              : setting.block == Block::output
                                  ? "output a"
                                  : std::string(to_string(setting.block));
  if (setting.block != Block::policy) line = opening + " { " + line + " }";
  if (setting.block == Block::scratch || setting.block == Block::run) line += " }";
  if (setting.name == "changes")
    line += "\ninput a { writable = true }\ninput b { writable = true }";
  const char* session =
      R"(session { purpose = "p" }; limits { terminals = 1 }; syscalls { default = allow })";
  const std::string base = "profile base { purpose = \"p\"\n" + typed("[json, zip]") +
                           (setting.block == Block::verify ? verify("v", "a") : "") +
                           (setting.block == Block::session ? session : "") + "}\n";
  return load_text(base + "policy p { use base\n" + line + "\n}");
}

TEST_CASE("every setting of the table is compared") {
  for (const SettingInfo& setting : all_settings()) {
    if (setting.block == Block::test || setting.name == "unwritten") continue;
    const Words values = samples_of(setting);
    for (std::size_t index = 1; index < values.size(); ++index) {
      INFO(to_string(setting.block), ".", setting.name, " = ", values[index]);
      const PolicyDiff diff = diff_policies(policy_setting(setting, values[index - 1]),
                                            policy_setting(setting, values[index]));
      const bool is_label = setting.name == "version" || setting.name == "purpose";
      CHECK((is_label ? diff.neutral.size() : diff.widenings.size() + diff.narrowings.size()) > 0);
    }
  }
}

// These cannot be left out by `policy_setting`, or are compared as frozen files.
bool can_be_unwritten(const SettingInfo& setting) {
  static const Words others{"env",    "require", "changes", "permit", "new_files", "basic",
                            "header", "purpose", "host",    "url",    "arguments", "schema"};
  if (setting.name == "ecosystem" || setting.name == "registry" ||
      (setting.block == Block::layer && setting.name == "path"))
    return false;
  return setting.block != Block::test && std::ranges::count(others, setting.name) == 0;
}

TEST_CASE("deleting any setting that bound a policy lifts the ceiling") {
  int bounds = 0;
  for (const SettingInfo& setting : all_settings()) {
    if (!can_be_unwritten(setting)) continue;
    const Policy after = policy_setting(setting, "");
    for (const std::string& value : samples_of(setting)) {
      INFO(to_string(setting.block), ".", setting.name, " = ", value);
      const Policy before = policy_setting(setting, value);
      const bool admits_more = std::ranges::any_of(samples_of(setting), [&](auto& other) {
        const Policy policy = policy_setting(setting, other);
        return !find_excess(policy, before).empty() && find_excess(policy, after).empty();
      });
      bounds += admits_more ? 1 : 0;
      if (admits_more)
        CHECK(find_widenings(before, after).size() + find_lifts(before, after).size() > 0);
    }
  }
  CHECK(bounds > 30);
}

TEST_CASE("what `--unbound` lists is free, and every other default binds") {
  int listed = 0;
  int binding = 0;
  for (const SettingInfo& setting : all_settings()) {
    if (!can_be_unwritten(setting)) continue;
    const Policy ceiling = policy_setting(setting, "");
    const bool is_listed = std::ranges::any_of(find_unbound(ceiling), [&](const Unbound& free) {
      return free.setting && ceiling.settings.at(*free.setting).info == &setting;
    });
    for (const std::string& value : samples_of(setting)) {
      INFO(to_string(setting.block), ".", setting.name, " = ", value);
      const Policy policy = policy_setting(setting, value);
      if (find_widenings(ceiling, policy).empty()) continue;
      CHECK(find_excess(policy, ceiling).empty() == is_listed);
      ++(is_listed ? listed : binding);
    }
  }
  CHECK(listed > 10);
  CHECK(binding > 10);
}

TEST_CASE("a ceiling is lifted by what it no longer binds") {
  const auto host = [](const char* name, const char* place, const char* more) {
    return fmt::format(R"(network {} {{ purpose = "p"; host = "{}"; allow GET "/**"; {} }};)", name,
                       place, more);
  };
  const std::string web = host("web", "*", "");
  const std::vector<Case> cases{
      {"unwritten = bound", "", "unwritten"},
      {"", "unwritten = bound", ""},
      {"limits { memory = 512MiB }", "", "limits.memory"},
      {"limits { memory = 512MiB }", "assert limits.memory <= 1GiB", "limits.memory"},
      {"limits { memory = 512MiB }", R"(limits { memory = 512MiB because "b" until 2999-01-01 })",
       "limits.memory after 2999-01-01"},
      {"input a { size = 200MiB }", "input a {}\nassert inputs.size <= 4GiB", "size of input a"},
      {web + host("b", "b.test", "requests = 100"), web, "requests of network web"},
      {host("a", "a.test", "requests = 100") + host("b", "b.test", ""),
       host("a", "b.test", "requests = 100") + host("b", "a.test", ""), "requests of network b"},
      {web + host("b", "b.test", "requests = 100"), host("c", "b.test", "requests = 100") + web,
       ""},
      {"", "limits { memory = 512MiB }", ""},
      {"boundary = process", "", "boundary"},
      {"process { run \"/a\" }", "", "process.run"},
      {"input a {}\ninput b {}", "input b {}", "input a?"},
  };
  for (const Case& each : cases) {
    INFO(each.before, " → ", each.after);
    CHECK(subjects(find_lifts(load(each.before), load(each.after))) == each.found);
  }
}

TEST_CASE("a call with too many changed lines says that more are left") {
  std::string rules;
  for (int number = 0; number < 40; ++number)
    rules += fmt::format("allow close if fd == {}\n", number);
  CHECK(subjects(find_widenings(load(""), load(calls(rules)))).contains("close?"));
}

bool allows(const Policy& policy, Architecture architecture, const std::string& name,
            const SyscallArguments& arguments) {
  const Syscall* call = find_syscall(architecture, name);
  return call != nullptr &&
         lets_through(evaluate(policy.syscalls, architecture,
                               {audit_value(architecture), call->number, arguments})
                          .action.effect);
}

TEST_CASE("random syscall rules: examples are true, and sampling finds nothing more") {
  Dice dice(2);
  const Words names{"read", "listen", "dup2"};
  const auto test = [&] {
    return fmt::format("{} {} {}", dice.pick({"arg0", "arg1", "arg0 & 6"}),
                       dice.pick({"==", "!=", "<", ">="}), dice.pick({"0", "2", "4"}));
  };
  const auto rule = [&] {
    return dice.pick({"allow ", "allow ", "deny ", "kill "}) + dice.pick(names) +
           dice.pick(
               {"", " if " + test(), " if " + test() + dice.pick({" and ", " or "}) + test()});
  };
  int examples = 0;
  for (int round = 0; round < 300; ++round) {
    const auto texts = dice.similar(7, rule);
    INFO(texts.first, "→\n", texts.second);
    const Policy before = load(calls(texts.first));
    const Policy after = load(calls(texts.second));
    const auto is_new = [&](Architecture on, const std::string& name, SyscallArguments arguments) {
      return allows(after, on, name, arguments) && !allows(before, on, name, arguments);
    };
    std::string reported;
    for (const Change& change : find_widenings(before, after)) {
      if (change.query.empty()) continue;
      SyscallArguments arguments{};
      for (std::size_t index = 2; index + 2 < change.query.size(); ++index) {
        arguments.at(index - 2) = std::stoull(change.query[index], nullptr, 0);
      }
      CHECK(is_new(*find_architecture(change.query.back()), change.query[1], arguments));
      reported += change.subject;
      ++examples;
    }
    for (const std::string& name : names) {
      bool is_wider = false;
      for (std::uint64_t sample = 0; sample < 256; ++sample) {
        is_wider |=
            is_new(all_architectures.at(sample / 128), name, {sample % 16, sample / 16 % 8});
      }
      CHECK(is_wider == reported.contains(name));
    }
  }
  CHECK(examples > 100);
}

bool permits_access(const JobFiles& files, const std::string& verb, const std::string& path) {
  const Access access = verb == "read"    ? Access::read
                        : verb == "write" ? Access::write
                                          : Access::execute;
  const auto place = files.tree().follow(path, {});
  return place && files.tree().grant(*place, access, nullptr) != nullptr;
}

TEST_CASE("random path rules: examples are true, and sampling finds nothing more") {
  Dice dice(3);
  const Words places = paths_of({"a", "b", "c"}, 2);
  const Words samples = paths_of({"a", "b", "c", "y"}, 3);
  const auto rule = [&] {
    const std::string path = '"' + dice.pick(places) + '"';
    const std::string other = '"' + dice.pick(places) + '"';
    return dice.pick({"read " + path, "execute " + path, "hide " + path, "scratch " + path,
                      "read " + other + " as " + path + " optional", "device " + path,
                      "link " + path + " to " + other, "link " + path + " to \"..\""});
  };
  int pairs = 0;
  int unchanged = 0;
  while (pairs < 300) {
    const auto texts = dice.similar(5, rule);
    INFO(texts.first, "→\n", texts.second);
    const Policy before = load(files(texts.first));
    const Policy after = load(files(texts.second));
    if (!lay_out(before).diagnostics.empty() || !lay_out(after).diagnostics.empty()) continue;
    ++pairs;
    const JobFiles old_files(before);
    const JobFiles new_files(after);
    const auto is_new = [&](const std::string& verb, const std::string& path) {
      return permits_access(new_files, verb, path) && !permits_access(old_files, verb, path);
    };
    const Changes changes = find_widenings(before, after);
    for (const Change& change : changes) {
      if (!change.query.empty()) CHECK(is_new(change.query[0], change.query[1]));
    }
    const bool is_wider = std::ranges::any_of(samples, [&](const std::string& path) {
      return is_new("read", path) || is_new("write", path) || is_new("execute", path);
    });
    unchanged += changes.empty() ? 1 : 0;
    CHECK((!is_wider || (!changes.empty() && !find_excess(after, before).empty())));
    CHECK(diff_policies(after, after).is_empty());
  }
  CHECK(unchanged > 50);
  CHECK(unchanged < 250);
}

}  // namespace
}  // namespace policyc::compiler
