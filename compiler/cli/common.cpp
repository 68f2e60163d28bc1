#include "compiler/cli/common.h"

#include <unistd.h>

#include "compiler/diagnostics/render.h"
#include "runtime/support/console.h"
#include "runtime/support/file.h"

namespace policyc {

Status report(const Error& error, Status status) {
  print_error("policyc", error.message);
  return status;
}

void print_diagnostics(const Compilation& compilation) {
  const Colour colour = wants_colour(STDERR_FILENO) ? Colour::on : Colour::off;
  print_err(render_text(compilation.diagnostics, compilation.sources, colour));
}

Result<std::optional<CompiledPolicy>> compile_and_report(const std::string& path,
                                                         const CompileOptions& options) {
  Compilation compilation = TRY(compile_policy(path, read_regular_file, options));
  print_diagnostics(compilation);
  if (!compilation.compiled && !has_errors(compilation.diagnostics)) {
    print_error("policyc", fmt::format("{} has no `policy` block; name a file that has one", path));
  }
  return std::move(compilation.compiled);
}

Option architecture_option() {
  return {"--arch", Arity::optional, "ARCH", "By default, this machine's", {"x86_64", "aarch64"}};
}

Architecture chosen_architecture(const Arguments& arguments) {
  return find_architecture(arguments.get("--arch")).value_or(host_architecture());
}

Option seccomp_backend_option() {
  return {"--seccomp-backend",
          Arity::optional,
          "BACKEND",
          "What builds the syscall filter; by default, builtin",
          {"builtin", "libseccomp"}};
}

CompileOptions chosen_compile_options(const Arguments& arguments) {
  const bool wants_library = arguments.get("--seccomp-backend") == "libseccomp";
  return {.seccomp_backend = wants_library ? SeccompBackend::libseccomp : SeccompBackend::builtin};
}

Result<> write_envelope(const std::string& path, const Envelope& envelope) {
  const std::string text = encode_envelope(envelope);
  if (text.size() > envelope_size_limit.bytes) {
    return fail("{} would be larger than the limit of {}", path, to_string(envelope_size_limit));
  }
  return replace_file(path, text);
}

Result<> check_not_overwriting(const std::string& output, const std::string& input) {
  const auto written = real_path(output);
  const auto read = real_path(input);
  if (written && read && *written == *read) {
    return fail("writing {} would destroy a file that this command reads; choose another name",
                output);
  }
  return {};
}

}  // namespace policyc
