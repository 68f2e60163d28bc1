#include "compiler/cli/starters.h"

#include <fmt/format.h>

namespace policyc::compiler {
namespace {

constexpr StarterLimits large{"2GiB", "10min"};

constexpr std::string_view example_contracts =
    R"(  # `--code PATH` appears in /code. With this, `--input data=PATH` appears in /in/data:
  #   input data { files = "*.csv"; count = 1..10 }

  # Only declared files leave /out. With this, `--out FOLDER` receives /out/report.json:
  #   output report { path = "report.json"; type = json })";

constexpr std::string_view coding_contracts =
    R"(  # The job starts in a private copy of `--input repository=PATH`. To leave files out of it:
  #   input repository { gitignore = true; exclude = "secrets" }

  # `--out FOLDER` receives change.patch, which holds what the job changed. For a file beside it:
  #   output tests { path = "junit.xml"; type = xml; when = always })";

constexpr std::string_view interpreter_contracts =
    R"(  # `--code PATH` appears in /code, and `--input data=PATH` in /in/data. To take only tables:
  #   input data { files = "*.csv" }

  # `--out FOLDER` receives each file in /out that passes inspection. To take only charts:
  #   output results { type = [png, svg] })";

constexpr Starter all_starters[] = {
    {"coding",
     "agent.coding",
     "To commit under another name",
     R"(agent.coding(name = "Robot", email = "robot@example.com"))",
     "sh -c 'echo hello > greeting.txt && cat greeting.txt'",
     {"4GiB", "30min"},
     coding_contracts},
    {"interpreter", "agent.interpreter", "For more threads of linear algebra",
     R"(agent.interpreter(threads = "8"))", R"(python3 -c 'import matplotlib; print("hello")')",
     large, interpreter_contracts},
    {"python", "python.script", "For a Python outside /usr, such as pyenv's or conda's",
     R"(python.installed(prefix = "/opt/python"))", R"(python3 -c 'print("hello")')"},
    {"pandas", "python.data", "For more threads of linear algebra", R"(python.data(threads = "8"))",
     R"(python3 -c 'import pandas; print(pandas.Series(["hello"])[0])')"},
    {"pytest", "python.pytest", "For a larger /tmp", "python.pytest(scratch_size = 256MiB)",
     R"(python3 -c 'import pytest; print("hello")')"},
    {"node", "node.script", "For a Node outside /usr, such as nvm's",
     R"(node.installed(prefix = "/opt/node"))", R"(node -e 'console.log("hello")')"},
    {"shell", "shell.script", "For a larger /tmp", "shell.script(scratch_size = 256MiB)",
     "sh -c 'echo hello'"},
    {"c", "c.build", "For a larger /work, where the job builds", "c.build(workspace_size = 400MiB)",
     R"(sh -c 'echo "int main() { puts(\"hello\"); }" | cc -include stdio.h -xc - && ./a.out')"},
    {"java", "java.program", "For a JDK outside /usr", R"(java.installed(prefix = "/opt/jdk"))",
     R"(sh -c 'echo "class A { public static void main(String[] a) { )"
     R"(System.out.println(\"hello\"); } }" > A.java && java A.java')"},
    {"git", "git.local", "To commit under another name",
     R"(git.local(name = "Robot", email = "robot@example.com"))",
     "sh -c 'git init -qb main && git commit -qm hello --allow-empty && git log --format=%s'"},
    {"go", "go.build", "For a Go from go.dev", R"(go.installed(prefix = "/usr/local/go"))",
     R"(sh -c 'echo "package main; import \"fmt\"; func main() { fmt.Println(\"hello\") }" )"
     R"(> a.go && go run a.go')",
     large},
    {"rust", "rust.build", "For a toolchain from rustup",
     R"(rust.installed(prefix = "/opt/rustup/toolchains/stable-x86_64-unknown-linux-gnu"))",
     R"(sh -c 'echo "fn main() { println!(\"hello\"); }" | rustc -o a - && ./a')", large},
    {"ruby", "ruby.script", "For a Ruby outside /usr, such as rbenv's",
     R"(ruby.installed(prefix = "/opt/ruby"))", R"(ruby -e 'puts "hello"')"},
    {"r", "r.script", "For a larger /tmp", "r.script(scratch_size = 256MiB)",
     R"(Rscript -e 'writeLines("hello")')"},
    {"php", "php.script", "For a larger /tmp", "php.script(scratch_size = 256MiB)",
     R"(php -r 'echo "hello", PHP_EOL;')"},
    {"chromium", "chromium.headless", "", "",
     R"(sh -c 'chromium --headless --dump-dom data:text/html,hello | grep -o hello')", large},
    {"libreoffice", "libreoffice.convert", "", "",
     R"(sh -c 'echo hello > a.txt && soffice --headless --cat a.txt | grep -o hello')", large},
};

constexpr std::string_view layout =
    R"(# What one kind of job may do. Whatever is not granted here is denied.
language 1

import std.{module}

policy job {{
  # Approvers read this. Say what the job is for.
  purpose = "Try a first {runtime} job"

  # The programs, files and syscalls that the runtime needs.
  use {profile}
{alternative}
{contracts}

  # The job is stopped at these. Files that it writes count as memory.
  limits {{
    memory = {memory}
    time = {time}
  }}

  # The compiler proves this, so no later edit can quietly break it.
  assert never network
}}

# `policyc test` puts these questions to the policy. With a `command`, a test also runs a real job.
test keeps_to_itself {{
  allowed write "/tmp/scratch"
  denied write "/usr/bin/sh"
  denied read ["/etc/shadow", "/home", "/root"]
  denied request GET "https://example.com/"
  denied syscall mount
}}
)";

}  // namespace

std::span<const Starter> starters() { return all_starters; }

std::string starter_policy(const Starter& starter) {
  const std::string alternative = starter.other_use.empty()
                                      ? ""
                                      : fmt::format("  # {}, write this instead:\n  #   use {}\n",
                                                    starter.alternative, starter.other_use);
  return fmt::format(
      layout, fmt::arg("module", starter.profile.substr(0, starter.profile.find('.'))),
      fmt::arg("runtime", starter.runtime), fmt::arg("profile", starter.profile),
      fmt::arg("alternative", alternative),
      fmt::arg("contracts", starter.contracts.empty() ? example_contracts : starter.contracts),
      fmt::arg("memory", starter.limits.memory), fmt::arg("time", starter.limits.time));
}

}  // namespace policyc::compiler
