#include "compiler/cli/common.h"

#include <sys/stat.h>
#include <unistd.h>

#include <termios.h>
#include <tuple>

#include "compiler/diagnostics/render.h"
#include "compiler/diagnostics/report.h"
#include "compiler/repository/findings.h"
#include "runtime/base/console.h"
#include "runtime/base/file.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

namespace policyc::compiler {

Status report(const Error& error, Status status) {
  print_error("policyc", error.text());
  return status;
}

void print_diagnostics(const Diagnostics& diagnostics, const Sources& sources) {
  const Colour colour = wants_colour(STDERR_FILENO) ? Colour::on : Colour::off;
  print_err(render_text(diagnostics, sources, colour));
}

Result<std::optional<CompiledPolicy>> compile_and_report(const std::string& path,
                                                         const CompileOptions& options) {
  Compilation compilation = TRY(compile_policy(path, options));
  print_diagnostics(compilation.diagnostics, compilation.sources);
  if (!compilation.compiled && !has_errors(compilation.diagnostics)) {
    print_error("policyc", fmt::format("{} has no `policy` block; name a file that has one", path));
  }
  return std::move(compilation.compiled);
}

Error with_fix(Error error) {
  if (const auto refusal = refusal_at({}, error)) error.message += "; " + refusal->hint;
  return error;
}

Result<std::string> read_policy_text(const std::string& path, const RootChoice& root) {
  auto text = reader_for(path, root)(policy_file_at(path));
  if (!text) return Failure(with_fix(text.error()));
  return text;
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

Option root_option() {
  return {"--root", Arity::optional, "DIR",
          "Read only from here; by default, the git repository or else the policy's folder"};
}

RootChoice chosen_root(const Arguments& arguments) { return {arguments.find("--root")}; }

RootChoice preferred_root(const Arguments& arguments) {
  return {.folder = arguments.find("--root"), .may_lie_elsewhere = true};
}

CompileOptions chosen_compile_options(const Arguments& arguments) {
  const bool wants_library = arguments.get("--seccomp-backend") == "libseccomp";
  return {.seccomp_backend = wants_library ? SeccompBackend::libseccomp : SeccompBackend::builtin,
          .root = chosen_root(arguments)};
}

Option within_option() {
  return {"--within", Arity::any_number, "CEILING",
          "Fail on whatever this policy does not allow; a file, or GIT_REF:PATH"};
}

Result<std::vector<Ceiling>> chosen_ceilings(const Arguments& arguments) {
  return read_ceilings(arguments.all("--within"), preferred_root(arguments), print_diagnostics);
}

Status report_findings(const Review& review, const std::string& format, Json::Object more) {
  Status worst = Status::fine;
  Report whole;
  for (const Error& problem : review.problems) {
    const Error explained = with_fix(problem);
    worst = report(explained, Status::unusable);
    whole.unreadable.push_back(explained.message);
  }
  const std::vector<ListedFinding> listed = list_findings(review);
  for (auto next = listed.begin(); next != listed.end();) {
    const ReviewedFile& file = *next->file;
    Diagnostics own;
    for (; next != listed.end() && next->file == &file; ++next) own.push_back(next->diagnostic);
    if (has_errors(own)) worst = std::max(worst, Status::finding);
    if (format == "text") print_diagnostics(own, file.sources);
    whole.add(file.path, own, file.sources);
  }
  // They were in reading order already, so the two lists run in step.
  for (std::size_t index = 0; index < listed.size(); ++index)
    whole.findings.at(index).policies = listed[index].policies;
  if (format == "json") {
    more.merge(*report_as_json(whole).if_object());
    print_out(pretty_json(more));
  }
  if (format == "sarif") print_out(pretty_json(report_as_sarif(whole)));
  if (format == "github") print_out(report_as_github(whole));
  if (format == "markdown") print_out(report_as_markdown(whole));
  return worst;
}

Result<bool> user_agrees(std::string_view question) {
  // What was typed before the question was on the screen is not an answer to it.
  tcflush(STDIN_FILENO, TCIFLUSH);
  print_err(fmt::format("\n{} [y/N] ", question));
  std::string answer(256, '\0');
  answer.resize(TRY(read_some(STDIN_FILENO, answer.data(), answer.size())));
  answer = to_lower_ascii(trim(answer));
  return answer == "y" || answer == "yes";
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

Result<> rewrite_file(const std::string& path, std::string_view text) {
  const std::string target = TRY(real_path(path));
  struct stat old{};
  if (stat(target.c_str(), &old) != 0 || access(target.c_str(), W_OK) != 0) {
    return fail_errno("cannot write {}", path);
  }
  if (old.st_nlink > 1) {
    return fail("{} has other hard links, which replacing it would cut off", path);
  }
  const mode_t mode = old.st_mode & ACCESSPERMS;
  TRY(replace_file_durably(target, text, mode));
  // Only root may give a file away, but a member of its group can keep that.
  if (lchown(target.c_str(), old.st_uid, old.st_gid) != 0) {
    std::ignore = lchown(target.c_str(), static_cast<uid_t>(-1), old.st_gid);
  }
  // The umask may have narrowed it.
  if (chmod(target.c_str(), mode) != 0) return fail_errno("cannot keep the mode of {}", path);
  return {};
}

}  // namespace policyc::compiler
