#include "compiler/profiles/import.h"
#include "compiler/cli/commands.h"
#include "compiler/cli/common.h"
#include "runtime/base/console.h"
#include "runtime/base/file.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

Result<Container> container_of(const Arguments& arguments) {
  Container container{chosen_architecture(arguments)};
  if (arguments.has("CAP") && !arguments.has("--cap")) {
    return fail("import takes one profile; capabilities go after --cap");
  }
  for (const std::string_view option : {"--cap", "CAP"}) {
    for (const std::string& spelling : arguments.all(option)) {
      container.capabilities.push_back(TRY(capability_name(spelling)));
    }
  }
  return container;
}

// A profile can pass the compiler's limits, and then there is no policy to give.
Result<> check_compiles(const std::string& policy) {
  const Compilation compilation = TRY(
      compile_policy("imported.policy",
                     [&](const WantedFile& /*wanted*/) -> Result<std::string> { return policy; }));
  if (compilation.compiled) return {};
  print_diagnostics(compilation.diagnostics, compilation.sources);
  return fail("the policy for this profile does not compile");
}

Result<Status> import_policy(const Arguments& arguments) {
  const std::string path = arguments.get("PROFILE");
  const Container container = TRY(container_of(arguments));
  const auto output = arguments.find("--output");
  if (output) TRY(check_not_overwriting(*output, path));
  const std::string text = from_saved_text(TRY(read_file(path, profile_size_limit)));

  const auto imported = within(path, import_profile(text, split(path, '/').back(), container));
  if (!imported) return report(imported.error(), Status::finding);
  if (const auto checked = within(path, check_compiles(imported->text)); !checked) {
    return report(checked.error(), Status::finding);
  }
  for (const std::string& warning : imported->warnings) {
    print_err(fmt::format("policyc: warning: {}\n", printable(warning)));
  }
  if (output) {
    TRY(replace_file(*output, imported->text));
  } else {
    print_out(imported->text);
  }
  return Status::fine;
}

}  // namespace

Command import_command() {
  return {.name = "import",
          .summary = "Turn a Docker, Podman or OCI seccomp profile into a policy",
          .example = "policyc import seccomp.json --cap CAP_SYS_CHROOT -o container.policy",
          .options = {{"PROFILE", Arity::required, "", "The profile, in JSON"},
                      {"CAP", Arity::any_number, "", "After --cap, further capabilities"},
                      architecture_option(),
                      {"--cap", Arity::any_number, "CAP",
                       "A capability of the container; by default, none"},
                      {"-o,--output", Arity::optional, "FILE", "By default, standard output"}},
          .run = exit_status_of<import_policy>};
}

}  // namespace policyc::compiler
