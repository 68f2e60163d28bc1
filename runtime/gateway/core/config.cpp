#include "runtime/gateway/core/config.h"

#include <pwd.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <limits>

#include "runtime/base/file.h"
#include "runtime/base/json_fields.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/gateway/remote/endpoint.h"
#include "runtime/home/home.h"
#include "runtime/home/private_files.h"

namespace policyc::gateway {

struct WrittenCaller {
  Caller caller;
  std::optional<std::string> tenant;
  Json user;  // a number or a name
};

struct WrittenReviewer {
  Caller reviewer;
  Json user;
};

struct WrittenCluster {
  cluster::Settings settings;
  std::optional<std::string> lost_after;
};

struct WrittenConfig {
  GatewayConfig config;
  std::int64_t format = 0;
  std::string home;
  std::map<std::string, WrittenCaller> callers;
  std::map<std::string, WrittenReviewer> reviewers;
  std::optional<std::string> keep_for;
  std::optional<std::string> keep_uploads_for;
  std::optional<std::string> drain_for;
  std::optional<WrittenCluster> cluster;
};

void describe(auto& field, Notification& notify) {
  field.optional("command", notify.command);
  field.optional("webhook", notify.webhook);
}

void describe(auto& field, TlsFiles& tls) {
  field("certificate", tls.certificate);
  field("key", tls.key);
}

void describe(auto& field, WrittenCluster& written) {
  field("database_file", written.settings.database_file);
  field("secret_file", written.settings.secret_file);
  field.optional("port", written.settings.port);
  field.optional("lost_after", written.lost_after);
}

void describe(auto& field, WrittenCaller& written) {
  field.optional("tenant", written.tenant);
  field("policies", written.caller.policies);
  field.optional("folders", written.caller.folders);
  field.optional("proposals_per_minute", written.caller.proposals_per_minute);
  field.optional("concurrency", written.caller.concurrency);
  field.optional("sessions", written.caller.sessions);
  field.optional("most_pending", written.caller.most_pending);
  field.optional("token_sha256", written.caller.token_sha256);
  field.optional("user", written.user);
}

void describe(auto& field, WrittenReviewer& written) {
  field.optional("tenants", written.reviewer.reviewed_tenants);
  field.optional("token_sha256", written.reviewer.token_sha256);
  field.optional("user", written.user);
}

void describe(auto& field, WrittenConfig& written) {
  GatewayConfig& config = written.config;
  field("format", written.format);
  field("home", written.home);
  field("key", config.key);
  field("state", config.state.path);
  field("policies", config.policies);
  field("callers", written.callers);
  field.optional("tls", config.tls);
  field.optional("concurrency", config.concurrency);
  field.optional("sessions", config.sessions);
  field.optional("queue", config.queue);
  field.optional("prepared_jobs", config.prepared_jobs);
  field.optional("prepared_sessions", config.prepared_sessions);
  field.optional("largest_proposal_bytes", config.largest_proposal);
  field.optional("largest_result_bytes", config.largest_result);
  field.optional("largest_log_bytes", config.largest_log);
  field.optional("keep_for", written.keep_for);
  field.optional("keep_jobs", config.retention.keep_jobs);
  field.optional("keep_bytes", config.retention.keep_bytes);
  field.optional("reviewers", written.reviewers);
  field.optional("notify", config.notify);
  field.optional("upload_bytes", config.upload_bytes);
  field.optional("keep_uploads_for", written.keep_uploads_for);
  field.optional("drain_for", written.drain_for);
  field.optional("cluster", written.cluster);
}

namespace {

Result<> check_name(std::string_view what, std::string_view name) {
  constexpr std::string_view letters =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";
  if (!name.empty() && name.size() <= 64 && name.find_first_not_of(letters) == name.npos) return {};
  return fail("the {} `{}` must be 1 to 64 letters, digits, `_`, `-` or `.`", what,
              shortened(name, 80));
}

Result<> check_range(std::string_view name, std::uint64_t value, std::uint64_t most,
                     std::uint64_t least = 1) {
  if (value >= least && value <= most) return {};
  return fail("{} must be from {} to {}, not {}", name, least, most, value);
}

Result<std::string> located(const GatewayConfig& config, const std::string& path) {
  if (path.empty() || path.contains('\0')) return fail("a path is empty or has a NUL");
  return join_path(parent_path(config.path), path);
}

Result<uid_t> user_of(const Json& written) {
  if (const std::string* name = written.if_string()) {
    passwd entry{};
    passwd* found = nullptr;
    std::array<char, 16384> buffer{};
    getpwnam_r(name->c_str(), &entry, buffer.data(), buffer.size(), &found);
    if (found == nullptr) return fail("this host has no user `{}`", *name);
    return entry.pw_uid;
  }
  const std::int64_t* number = written.if_integer();
  if (number == nullptr || *number < 0 || *number >= std::numeric_limits<uid_t>::max()) {
    return fail("user must be a user's name or number");
  }
  return static_cast<uid_t>(*number);
}

Result<std::string> input_folder(const GatewayConfig& config, const std::string& written,
                                 const std::vector<std::string>& guarded) {
  std::string folder = TRY(real_path(TRY(located(config, written))));
  struct stat status{};
  if (stat(folder.c_str(), &status) != 0 || !S_ISDIR(status.st_mode)) {
    return fail("{} is not a folder", folder);
  }
  for (const std::string& path : guarded) {
    if (is_within(path, folder) || is_within(folder, path)) {
      return fail("{} would let the caller read {}; choose another folder", folder, path);
    }
  }
  return folder;
}

// No token or user may stand for two, which also keeps a caller from being a reviewer.
Result<> settle_identity(const GatewayConfig& config, Caller& caller, const Json& user) {
  if (caller.token_sha256) {
    caller.token_sha256 = to_lower_ascii(*caller.token_sha256);
    if (!is_lower_hex(*caller.token_sha256, 64)) {
      return fail("token_sha256 must be the token's SHA-256, as 64 hex digits");
    }
    if (caller.token_sha256 == digest_of("").hex()) return fail("its token is empty");
    if (const Caller* other = config.find_anyone(
            [&](const Caller& it) { return it.token_sha256 == caller.token_sha256; }))
      return fail("it has the same token as `{}`", other->name);
  }
  if (user.is_null()) return {};
  caller.user = TRY(user_of(user));
  if (const Caller* other =
          config.find_anyone([&](const Caller& it) { return it.user == caller.user; }))
    return fail("it has the same user as `{}`", other->name);
  return {};
}

Result<Caller> caller_of(const GatewayConfig& config, const std::string& name,
                         const WrittenCaller& written, const std::vector<std::string>& guarded) {
  Caller caller = written.caller;
  caller.name = name;
  caller.tenant = written.tenant.value_or(name);
  TRY(check_name("name", caller.name));
  TRY(check_name("tenant", caller.tenant));
  TRY(check_range("proposals_per_minute", caller.proposals_per_minute, 10'000'000));
  TRY(check_range("concurrency", caller.concurrency, 100'000));
  TRY(check_range("sessions", caller.sessions, 100'000));
  TRY(check_range("most_pending", caller.most_pending, 100'000));
  for (const std::string& policy : caller.policies) {
    if (!config.policies.contains(policy)) return fail("`{}` is not one of `policies`", policy);
  }
  for (auto& [alias, folder] : caller.folders) {
    TRY(check_name("folder", alias));
    folder = TRY(within("folders." + alias, input_folder(config, folder, guarded)));
  }
  TRY(settle_identity(config, caller, written.user));
  return caller;
}

Result<Caller> reviewer_of(const GatewayConfig& config, const std::string& name,
                           const WrittenReviewer& written) {
  Caller reviewer = written.reviewer;
  reviewer.name = name;
  reviewer.is_reviewer = true;
  TRY(check_name("name", name));
  if (config.caller_named(name) != nullptr)
    return fail("a caller has this name, and a caller cannot be a reviewer");
  for (const std::string& tenant : reviewer.reviewed_tenants.value_or(std::vector<std::string>{}))
    TRY(check_name("tenant", tenant));
  TRY(settle_identity(config, reviewer, written.user));
  if (!reviewer.token_sha256 && !reviewer.user) return fail("give it `token_sha256` or `user`");
  return reviewer;
}

// policyrun refuses every mount that would expose the home, so what is inside it is safe from jobs.
Result<std::string> inside_home(const GatewayConfig& config, const std::string& written) {
  const std::string path = normalise_path(TRY(located(config, written)));
  std::string real = path_exists(path)
                         ? TRY(real_path(path))
                         : join_path(TRY(real_path(parent_path(path))), base_name(path));
  if (real != config.home.path() && is_within(real, config.home.path())) return real;
  return fail("{} must be inside the home, {}, which no job can mount", real, config.home.path());
}

Result<> locate_files(GatewayConfig& config, const std::string& home) {
  config.home = TRY(Home::open_existing(TRY(within("home", located(config, home)))));
  config.key = TRY(within("key", inside_home(config, config.key)));
  config.state.path = TRY(within("state", inside_home(config, config.state.path)));
  for (auto& [name, bundle] : config.policies) {
    TRY(check_name("policy", name));
    bundle = TRY(within("policies." + name, located(config, bundle)));
  }
  if (config.tls) {
    config.tls->certificate = TRY(within("tls", located(config, config.tls->certificate)));
    config.tls->key = TRY(within("tls", located(config, config.tls->key)));
  }
  return {};
}

Result<cluster::Settings> cluster_of(const GatewayConfig& config, const WrittenCluster& written) {
  cluster::Settings settings = written.settings;
  settings.database_file = TRY(within("database_file", located(config, settings.database_file)));
  settings.secret_file = TRY(within("secret_file", located(config, settings.secret_file)));
  TRY(check_range("port", settings.port, UINT16_MAX, 0));
  if (written.lost_after)
    settings.lost_after = TRY(within("lost_after", parse_age(*written.lost_after)));
  if (settings.lost_after < seconds(2) || settings.lost_after > std::chrono::days(30))
    return fail("lost_after must be from 2s to 30d");
  return settings;
}

Result<> check_limits(const GatewayConfig& config) {
  TRY(check_range("concurrency", config.concurrency, 256));
  TRY(check_range("sessions", config.sessions, 256));
  TRY(check_range("queue", config.queue, 100'000));
  TRY(check_range("prepared_jobs", config.prepared_jobs, 16, 0));
  TRY(check_range("prepared_sessions", config.prepared_sessions, 16, 0));
  TRY(check_range("keep_jobs", config.retention.keep_jobs, 1'000'000));
  TRY(check_range("keep_bytes", config.retention.keep_bytes.bytes, largest_quantity));
  TRY(check_range("largest_proposal_bytes", config.largest_proposal.bytes, mebibytes(256).bytes));
  TRY(check_range("largest_result_bytes", config.largest_result.bytes, mebibytes(256).bytes));
  TRY(check_range("largest_log_bytes", config.largest_log.bytes, mebibytes(16).bytes));
  if (config.retention.keep_for < seconds(1)) return fail("keep_for must be at least 1s");
  TRY(check_range("upload_bytes", config.upload_bytes.bytes, largest_quantity, 0));
  if (config.keep_uploads_for < seconds(1)) return fail("keep_uploads_for must be at least 1s");
  if (config.notify.webhook) TRY(within("notify.webhook", parse_endpoint(*config.notify.webhook)));
  if (std::ranges::any_of(config.notify.command,
                          [](const std::string& word) { return word.contains('\0'); }))
    return fail("notify.command: a word has a NUL");
  return {};
}

Result<GatewayConfig> parse_config(const std::string& path, std::string text) {
  const Json json = TRY(parse_json(from_saved_text(std::move(text))));
  TRY(check_format(json, 1));
  WrittenConfig written = TRY(decode<WrittenConfig>(json));
  GatewayConfig config = std::move(written.config);
  config.path = path;
  if (written.keep_for)
    config.retention.keep_for = TRY(within("keep_for", parse_age(*written.keep_for)));
  if (written.keep_uploads_for)
    config.keep_uploads_for = TRY(within("keep_uploads_for", parse_age(*written.keep_uploads_for)));
  if (written.drain_for) config.drain_for = TRY(within("drain_for", parse_age(*written.drain_for)));
  TRY(check_limits(config));
  TRY(locate_files(config, written.home));

  auto guarded = TRY(PrivateFiles::of(config.home)).paths();
  guarded.insert(guarded.end(), {config.path, "/proc"});
  if (config.tls) guarded.push_back(real_path(config.tls->key).value_or(config.tls->key));
  if (written.cluster) {
    const auto& settings =
        config.cluster.emplace(TRY(within("cluster", cluster_of(config, *written.cluster))));
    for (const std::string& file : {settings.database_file, settings.secret_file})
      guarded.push_back(real_path(file).value_or(file));
  }
  if (written.callers.empty()) return fail("callers: there is none");
  for (const auto& [name, caller] : written.callers) {
    Caller checked = TRY(within("callers." + name, caller_of(config, name, caller, guarded)));
    config.callers.push_back(std::move(checked));
  }
  for (const auto& [name, reviewer] : written.reviewers) {
    Caller checked = TRY(within("reviewers." + name, reviewer_of(config, name, reviewer)));
    config.reviewers.push_back(std::move(checked));
  }
  return config;
}

}  // namespace

bool Caller::sees_tenant(const std::string& other) const {
  if (!is_reviewer) return other == tenant;
  return !reviewed_tenants || std::ranges::count(*reviewed_tenants, other) > 0;
}

const Caller* GatewayConfig::find_anyone(
    const std::function<bool(const Caller&)>& is_wanted) const {
  for (const auto* list : {&callers, &reviewers}) {
    if (const auto found = std::ranges::find_if(*list, is_wanted); found != list->end())
      return &*found;
  }
  return nullptr;
}

const Caller* GatewayConfig::caller_named(std::string_view name) const {
  const auto found = std::ranges::find(callers, name, &Caller::name);
  return found == callers.end() ? nullptr : &*found;
}

Result<GatewayConfig> read_gateway_config(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) {
    if (errno != ENOENT) return fail_errno("cannot read {}", path);
    return fail("there is no {}; run `policygate init`, or give --config", path);
  }
  if ((status.st_mode & S_IWOTH) != 0) {
    return fail("every user can write to {0}; run `chmod o-w {0}`", path);
  }
  std::string text = TRY(read_file(path, mebibytes(4)));
  return within(path, parse_config(TRY(real_path(path)), std::move(text)));
}

}  // namespace policyc::gateway
