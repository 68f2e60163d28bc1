#include <algorithm>

#include "compiler/check/modules.h"
#include "compiler/model/settings.h"
#include "runtime/base/file.h"
#include "tests/unit/compiler/check/loading.h"

namespace policyc::compiler {
namespace {

Condition condition_of(const std::string& rule, Architecture architecture = Architecture::x86_64) {
  return policy_with("syscalls { " + rule + " }")
      .syscalls.rules.at(0)
      .calls[architecture]
      .at(0)
      .condition;
}

std::string reference_row(const SettingInfo& setting) {
  std::string fallback(setting.default_text);
  if (setting.presence == Presence::required) fallback = "required";
  if (setting.presence == Presence::defaulted) fallback = fmt::format("`{}`", fallback);
  std::string range;
  if (setting.most > 0) {
    range = fmt::format("{} to {} ", quantity_text(setting, setting.least),
                        quantity_text(setting, setting.most));
  }
  for (const std::string_view choice : split(setting.choices, ' ')) {
    if (!choice.empty()) range += fmt::format("`{}` ", choice);
  }
  return fmt::format("| `{}` | {} | {}| {} |", setting.name, fallback, range,
                     setting.documentation);
}

TEST_CASE("the reference has every setting's row, in its block's section") {
  const std::string reference = must(read_file("docs/language.md", mebibytes(1)));
  for (const SettingInfo& setting : all_settings()) {
    const std::size_t begin = reference.find(fmt::format("\n## `{}`\n", to_string(setting.block)));
    REQUIRE(begin != std::string::npos);
    const std::string section = reference.substr(begin, reference.find("\n## ", begin + 1) - begin);
    const std::string row = reference_row(setting);
    CHECK_MESSAGE(section.contains(row), "ROW ", to_string(setting.block), " ", row);
  }
}

TEST_CASE("defaults are filled in") {
  const Policy policy = policy_with(R"(input data {}
    output out { path = "*.json"; type = json; count = 0..3 }
    filesystem { scratch "//tmp/" }
    limits { cpu = 0.5 })");
  CHECK(policy.version.value == "0");
  CHECK(policy.process.workdir.value == "/tmp");
  CHECK(policy.limits.values.memory == mebibytes(512));
  CHECK_FALSE(policy.limits.origin_of("memory").is_written());
  CHECK(policy.limits.values.cpu_time == seconds(30));
  CHECK(policy.syscalls.default_action.value == Action{Effect::deny, EPERM});
  CHECK(policy.inputs.at(0).count.value == CountRange{1, 10'000});
  CHECK(policy.inputs.at(0).files.value.at(0) == "**");
  CHECK(policy.outputs.at(0).total.value == mebibytes(30));
  CHECK(policy.paths.at(0).path == "/tmp");
  CHECK(policy.paths.at(0).size.value == mebibytes(64));
  CHECK(policy.paths.at(0).files.value == 10'000);
  CHECK(policy.approval.require.at("approver").value == 1);
}

TEST_CASE("literals are exact") {
  const std::map<std::string, std::uint64_t> sizes{
      {"512B", 512}, {"1.5 KiB", 1536}, {"2kB", 2000}, {"1_0MB", 10'000'000}, {"2GiB", 1ULL << 31}};
  for (const auto& [text, bytes] : sizes) {
    CHECK(policy_with("limits { log = " + text + " }").limits.values.log.bytes == bytes);
  }
  CHECK(policy_with("limits { open_files = 0o20 | 0xF }").limits.values.open_files == 31);
  CHECK(policy_with(R"(version = "\u00e9\ud83d\ude00\"#")").version.value == "é😀\"#");
  CHECK(errors_in(R"(version = "\ud83d")") == "bad-string");
  CHECK(errors_in("limits { processes = 18446744073709551617 }") == "out-of-range");
  CHECK(errors_in("limits { memory = -1GiB }") == "out-of-range");
}

TEST_CASE("keywords are contextual") {
  const Policy policy =
      policy_with(R"(input input { size = with }
    input in {}
    output if { path = "a"; type = json }
    approval { require 1 s; require 2 because because "why" }
    use profile(not = 2)
    expect { output.if.and in [1, 2,] })",
                  "const with = 1MiB\nprofile profile(not: int) { limits { cpu = not } }");
  CHECK(policy.inputs.size() == 2);
  CHECK(policy.approval.require.at("because").value == 2);
  CHECK(policy.limits.values.cpu_millicores == 2000);
}

TEST_CASE("a user beats its profiles, in any order") {
  const std::string profiles = R"(profile base { limits { time = 9s; cpu = 1 } }
    profile a { use base; limits { time = 1s } }
    profile b { use base }
    profile c { limits { time = 2s } })";
  for (const char* body : {"use a; use b", "use b; use a", "use base; use a"}) {
    CHECK(policy_with(body, profiles).limits.values.time == seconds(1));
  }
  CHECK(errors_in("use a; use c", profiles) == "conflicting-settings");
  CHECK(errors_in("use c; use b", profiles) == "conflicting-settings");
  CHECK(policy_with("limits { time = 3s }; use a; use c", profiles).limits.values.time ==
        seconds(3));
  CHECK(policy_with("limits { time = 60s; time = 1min }").limits.values.time == seconds(60));
}

TEST_CASE("a profile counts once for each set of arguments") {
  const std::string profile =
      "profile q(calls: [syscall]) { syscalls { deny calls because \"no\" } }";
  const Policy policy =
      policy_with("use q(calls = read); use q(calls = write); use q(calls = read)", profile);
  CHECK(policy.syscalls.rules.size() == 2);
  REQUIRE(policy.reasons.size() == 1);
  CHECK(policy.reasons[0] == StatedReason{"main.policy:1", "deny calls", "no"});
}

TEST_CASE("approval merges by role, and never falls back to the default") {
  const std::string profiles = R"(profile two { approval { require 2 reviewer } }
    profile one { approval { require 1 reviewer } })";
  const Policy policy = policy_with("use two; approval { valid = 1min }", profiles);
  CHECK(policy.approval.require.size() == 1);
  CHECK(policy.approval.require.at("reviewer").value == 2);
  CHECK(policy_with("use two; approval { require 1 gateway }", profiles).approval.require.size() ==
        2);
  CHECK(errors_in("use two; use one", profiles) == "conflicting-settings");
}

TEST_CASE("locations and schemas are relative to their files") {
  const Policy policy = policy_of(load_files(
      {{"x/main.policy",
        policy_text("output o { path = \"o\"; type = json; schema = team.shape }\nuse team.t",
                    "import \"lib/team.policy\"")},
       {"x/lib/team.policy", "const shape = \"s.json\"\nprofile t { limits { cpu = 1 } }"},
       {"x/lib/s.json", "\xef\xbb\xbf{\r\n}"}},
      "x/main.policy"));
  CHECK(policy.purpose.origin.location == "main.policy:3");
  CHECK(policy.limits.origin_of("cpu").location == "lib/team.policy:2");
  CHECK(policy.outputs.at(0).schema.value.value_or("") == "{\n}");
}

TEST_CASE("a library is checked, and gives no policy") {
  CHECK(codes_of(load_files({{"main.policy", "profile q(n: size) { limits { time = 1 } }"}})) ==
        "type-mismatch");
  CHECK(codes_of(load_files({{"main.policy", "const calls = [opnat]"}})) == "unknown-name");
  for (const auto& [name, text] : standard_modules()) {
    const LoadedPolicy loaded = load_files({{"main.policy", std::string(text)}});
    CHECK_MESSAGE(loaded.diagnostics.empty(), name);
    CHECK_FALSE(loaded.policy);
  }
}

TEST_CASE("conditions have the kernel's positions, widths and signs") {
  CHECK(condition_of("allow socket if type & 0xf == SOCK_DGRAM").test ==
        ArgumentTest{1, 32, true, 0xf, Comparison::equal, 2});
  CHECK(condition_of("allow openat if dirfd != AT_FDCWD").test ==
        ArgumentTest{0, 32, true, 0xffffffff, Comparison::not_equal, 0xffffff9c});
  CHECK(condition_of("allow read if arg5 > 0xffffffff00").test ==
        ArgumentTest{5, 64, false, ~0ULL, Comparison::greater, 0xffffffff00});
  CHECK(condition_of("allow clone if tls == null").test.position == 4);
  CHECK(condition_of("allow clone if tls == null", Architecture::aarch64).test.position == 3);
  const Condition range = condition_of("allow close if not fd in 3..9").operands.at(0);
  CHECK(range.kind == Condition::Kind::all_of);
  CHECK(range.operands.at(0).test.comparison == Comparison::greater_or_equal);
  CHECK(range.operands.at(1).test.value == 9);
  CHECK(errors_in("syscalls { allow read if arg0 == -1 }") == "out-of-range");
  CHECK(errors_in("syscalls { allow socket if domain < 0x80000000 }") == "out-of-range");
}

TEST_CASE("what an architecture lacks matches nothing there") {
  CHECK(policy_with("syscalls { allow open }").syscalls.rules.at(0).calls.aarch64.empty());
  CHECK(condition_of("allow mmap if flags == MAP_32BIT", Architecture::aarch64) ==
        Condition{.kind = Condition::Kind::any_of});
  CHECK(condition_of("allow mmap if flags & (MAP_32BIT | MAP_SHARED) == 0", Architecture::aarch64)
            .test.mask == 1);
}

TEST_CASE("a hidden name is found through other constants") {
  CHECK(errors_in("syscalls { allow safe }", "const read = ptrace\nconst safe = [read]") ==
        "hidden-name");
  CHECK(errors_in("limits { time = time }", "const time = 1s") == std::string());
}

TEST_CASE("expectations become terms") {
  const Policy policy = policy_with(R"(output r { path = "r"; type = json }
    expect { length(output.r["files"]) in 1..3 })");
  const Term files{Operation::member, {}, {{Operation::output, "r"}, {.value = "files"}}};
  CHECK(policy.expectations.at(0).test ==
        Term{Operation::in_range,
             {},
             {{Operation::length, {}, {files}}, {.value = 1}, {.value = 3}}});
  CHECK(errors_in("expect { exit == \"0\" }") == "type-mismatch");
  CHECK(errors_in("expect { output.absent.x == 1 }") == "unknown-name");
}

TEST_CASE("one mistake gives one error") {
  CHECK(errors_in("limits { memory = big; log = big }", "const big = 1G") == "unit-ambiguous");
  CHECK(errors_in("limits { memory = big }", "const big = ") == "syntax");
  CHECK(errors_in("use q(n = 1)", "profile q(n: size) { limits { memory = n; log = n } }") ==
        "type-mismatch");
  CHECK(errors_in("output o { pth = \"o\"; type = json }") == "unknown-setting");
  CHECK(errors_in("output o { path = \"o\"; type = csv }; expect { output.o.x == 1 }") ==
        "bad-expectation");
}

TEST_CASE("a failed import hides no other error") {
  CHECK(errors_in("use python.script; undeclared_outputs = discrad", "import std.pyton") ==
        "import-failed unknown-name");
}

TEST_CASE("damaged text gives a policy or an error, and never neither") {
  const std::string whole = policy_text(R"(use q(n = 1MiB) because "r"
    filesystem { read host ["/a"] as "/b" optional; link "/c" to "d"; scratch "/t" { size = 1kB } }
    syscalls { deny [socket] if not (type & 0xf) in [1, 2..3] or domain == -1 with EPERM }
    output o { path = "o"; type = json; count = 0..1 }; approval { require 1 r }
    expect { length(output.o["a"].b) > 0.5 }
    assert never syscall bpf; assert limits.cpu < 3; process { env A = "b"; run "/a" })",
                                        "language 1\nconst c = [read]\nprofile q(n: size = 1B) {}");
  check_damaged_copies(whole);
}

}  // namespace
}  // namespace policyc::compiler
