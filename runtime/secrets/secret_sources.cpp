#include "runtime/secrets/secret_sources.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "runtime/base/json_fields.h"
#include "runtime/base/path.h"
#include "runtime/base/process.h"
#include "runtime/base/text.h"

namespace policyc::secrets {
namespace {

constexpr Duration command_patience = seconds(30);
constexpr Duration orphan_patience = seconds(2);
constexpr Size source_size_limit = kibibytes(64);

// One for the process, as its environment is.
std::map<std::string, std::string>& scrubbed_variables() {
  static std::map<std::string, std::string> values;
  return values;
}

void scrub_variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  if (value == nullptr) return;
  scrubbed_variables()[name] = value;
  // /proc/PID/environ shows the original strings, whatever `unsetenv` does. A name can repeat.
  const std::string start = name + "=";
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (std::string_view(*entry).starts_with(start))
      explicit_bzero(*entry + start.size(), std::strlen(*entry) - start.size());
  }
  unsetenv(name.c_str());
}

bool is_program(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
         access(path.c_str(), X_OK) == 0;
}

std::string message_for(const Receipt& job, const evidence::JournaledCredential& credential) {
  return canonical_json(Json::Object{{"format", 1},
                                     {"secret", credential.record.secret},
                                     {"job_id", encode(job.job_id)},
                                     {"attempt", job.attempt},
                                     {"credential_id", credential.record.id},
                                     {"lifetime_ms", encode(credential.lifetime)},
                                     {"hosts", encode(credential.hosts)},
                                     {"bundle_digest", encode(job.bundle_digest)}}) +
         "\n";
}

// What a command printed may hold a credential that we were never given, and so cannot mask.
Failure without_output(std::string_view role, const std::string& program, const Error& error) {
  if (error.system_code == EFBIG)
    return fail("its `{}` command printed more than {}", role, to_string(source_size_limit));
  if (error.system_code != 0 || error.kind == ErrorKind::timed_out)
    return fail("its `{}` command: {}", role, error.message);
  return fail("its `{}` command {} failed (what it printed is withheld)", role, program);
}

// An `issue` command inherits a lock on the file at `path`, and keeps it if the runtime dies.
bool is_still_issuing(const std::string& path) {
  const auto marker = open_file(path, O_RDONLY);
  if (!marker) return false;
  if (!wait_until(orphan_patience, [&] { return flock(marker->get(), LOCK_EX | LOCK_NB) == 0; }))
    return true;
  unlink(path.c_str());
  return false;
}

}  // namespace

void scrub_secret_variables(const HostSettings& settings) {
  for (const auto& [name, secret] : settings.secrets) {
    if (secret.env) scrub_variable(*secret.env);
  }
}

Result<std::string> read_stored_secret(const SecretSettings& secret) {
  if (secret.file) return from_saved_text(TRY(read_file(*secret.file, source_size_limit)));
  const std::string name = secret.env.value_or("");
  const auto variable = scrubbed_variables().find(name);
  if (variable == scrubbed_variables().end()) return fail("the variable {} is not set", name);
  return variable->second;
}

Result<> check_runnable(const Home& home, const std::vector<std::string>& command) {
  const std::string& program = command.front();
  if (program.contains('/')) {
    const std::string path = home.resolve(program);
    return is_program(path) ? Result<>() : fail("{} is not an executable file", path);
  }
  const char* folders = std::getenv("PATH");
  const auto holds_it = [&](std::string_view folder) {
    return is_program(join_path(home.resolve(folder), program));
  };
  if (std::ranges::any_of(split(folders != nullptr ? folders : "/bin:/usr/bin", ':'), holds_it))
    return {};
  return fail("{0} is not in PATH; write ./{0} for a program in the home", program);
}

Result<std::string> run_issue_command(const Home& home, const std::vector<std::string>& command,
                                      const Receipt& job,
                                      const evidence::JournaledCredential& credential) {
  const std::string path = home.issuing_lock(credential.record.id);
  const Fd marker = TRY(open_file(path, O_RDONLY | O_CREAT, 0600));
  if (flock(marker.get(), LOCK_EX) != 0 || fcntl(marker.get(), F_SETFD, 0) != 0)
    return fail_errno("cannot lock {}", path);
  auto printed = capture_program(command, message_for(job, credential), command_patience,
                                 home.path(), source_size_limit);
  unlink(path.c_str());
  if (!printed) return without_output("issue", command.front(), printed.error());
  return printed;
}

Result<> run_revoke_command(const Home& home, const Receipt& job,
                            const evidence::JournaledCredential& credential) {
  const bool may_come_later = is_still_issuing(home.issuing_lock(credential.record.id));
  const auto revoked =
      run_program(credential.revoke, message_for(job, credential), command_patience, home.path());
  if (!revoked) return without_output("revoke", credential.revoke.front(), revoked.error());
  if (may_come_later) return fail("its `issue` command is still running");
  return {};
}

}  // namespace policyc::secrets
