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

Result<std::optional<CompiledPolicy>> compile_and_report(const std::string& path) {
  Compilation compilation = TRY(compile_policy(path));
  print_diagnostics(compilation);
  if (!compilation.compiled && !has_errors(compilation.diagnostics)) {
    print_error("policyc", fmt::format("{} has no `policy` block; name a file that has one", path));
  }
  return std::move(compilation.compiled);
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
