#include "compiler/cli/starters.h"

#include <fmt/format.h>

namespace policyc::compiler {
namespace {

constexpr Starter all_starters[] = {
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
};

constexpr std::string_view layout =
    R"(# What one kind of job may do. Whatever is not granted here is denied.
language 1

import std.{module}

policy job {{
  # Approvers read this. Say what the job is for.
  purpose = "Try a {runtime} job"

  # The programs, files and syscalls that the runtime needs.
  use {profile}
  # {alternative}, write this instead:
  #   use {other_use}

  # `--code PATH` appears in /code. With this, `--input data=PATH` appears in /in/data:
  #   input data {{ files = "*.csv"; count = 1..10 }}

  # Only declared files leave /out. With this, `--out FOLDER` receives /out/report.json:
  #   output report {{ path = "report.json"; type = json }}

  # The job is stopped at these. Files that it writes count as memory.
  limits {{
    memory = 512MiB
    time = 60s
  }}

  # The compiler proves this, so no later edit can quietly break it.
  assert never network
}}
)";

}  // namespace

std::span<const Starter> starters() { return all_starters; }

std::string starter_policy(const Starter& starter) {
  return fmt::format(
      layout, fmt::arg("module", starter.profile.substr(0, starter.profile.find('.'))),
      fmt::arg("runtime", starter.runtime), fmt::arg("profile", starter.profile),
      fmt::arg("alternative", starter.alternative), fmt::arg("other_use", starter.other_use));
}

}  // namespace policyc::compiler
