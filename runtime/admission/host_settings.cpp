#include "runtime/admission/host_settings.h"

#include <sys/stat.h>

#include <cerrno>

#include "runtime/format/json_fields.h"
#include "runtime/support/file.h"
#include "runtime/support/text.h"

namespace policyc {

void describe(auto& field, HostSettings& settings) {
  field.optional("allow_degraded", settings.allow_degraded);
  field.optional("self_approval", settings.self_approval);
  field.optional("bundle_roles", settings.bundle_roles);
  field.optional("alert", settings.alert);
}

namespace {

Result<HostSettings> parse_host_settings(std::string_view text) {
  auto settings = TRY(decode_text<HostSettings>(text));
  if (settings.bundle_roles.empty()) return fail("`bundle_roles` must name at least one role");
  for (const auto& role : settings.bundle_roles) TRY(check_role_name(role));
  return settings;
}

}  // namespace

Result<HostSettings> read_host_settings(const std::string& home) {
  const std::string path = home + "/host.json";
  // lstat, because a link that leads nowhere must not bring back the defaults.
  if (struct stat status{}; lstat(path.c_str(), &status) != 0 && errno == ENOENT)
    return HostSettings{};
  return within(path, parse_host_settings(from_saved_text(TRY(read_file(path, mebibytes(1))))));
}

Result<> check_role_name(std::string_view role) {
  constexpr std::string_view letters =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
  if (role.empty() || role.find_first_not_of(letters) != std::string_view::npos ||
      parse_unsigned(role.substr(0, 1))) {
    return fail("`{}` cannot name a role: use letters, digits and `_`, as a policy does",
                shortened(role, 60));
  }
  return {};
}

}  // namespace policyc
