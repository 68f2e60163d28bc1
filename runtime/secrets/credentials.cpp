#include "runtime/secrets/credentials.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "runtime/base/random.h"
#include "runtime/base/text.h"

namespace policyc::secrets {
namespace {

std::string about(std::string_view secret) { return fmt::format("the secret `{}`", secret); }

// A header cannot keep the space around a value anyway.
Result<std::string> usable_value(std::string_view text, const SecretRule& rule) {
  const std::string_view value = trim(text);
  if (value.empty()) return fail("its value is empty");
  if (value.size() < shortest_secret)
    return fail("its value is shorter than {} bytes, too short to redact", shortest_secret);
  if (value.size() > longest_secret)
    return fail("its value is longer than {} bytes", longest_secret);
  if (value.find_first_of("\r\n") != std::string_view::npos)
    return fail("its value has more than one line");
  // Basic authentication encodes the password, so that may be UTF-8.
  const auto is_illegal = [&](unsigned char byte) {
    return byte < ' ' || byte == 0x7f || (byte > 0x7f && !rule.basic_user);
  };
  if (std::ranges::any_of(value, is_illegal))
    return fail("its value has a character that an HTTP header cannot hold");
  return std::string(value);
}

// Empty for a secret that commands issue.
Result<std::string> prepare_value(const Home& home, const SecretSettings& source,
                                  const SecretRule& rule) {
  if (!source.issue || !source.revoke) return usable_value(TRY(read_stored_secret(source)), rule);
  TRY(within("its `issue` command", check_runnable(home, *source.issue)));
  TRY(within("its `revoke` command", check_runnable(home, *source.revoke)));
  return {};
}

std::string_view source_name(const SecretSettings& source) {
  if (source.issue) return "command";
  return source.file ? "file" : "env";
}

std::vector<CredentialRecord> records_of(
    const std::vector<evidence::JournaledCredential>& credentials) {
  std::vector<CredentialRecord> records;
  records.reserve(credentials.size());
  for (const evidence::JournaledCredential& credential : credentials)
    records.push_back(credential.record);
  return records;
}

}  // namespace

Result<Credentials> Credentials::prepare(const Home& home, const HostSettings& settings,
                                         const Bundle& bundle) {
  scrub_secret_variables(settings);
  Credentials credentials;
  credentials.home_ = home;
  for (const SecretRule& rule : bundle.broker.secrets) {
    std::vector<std::string> hosts = hosts_given(bundle.broker, rule.name);
    if (hosts.empty()) continue;
    const auto source = settings.secrets.find(rule.name);
    if (source == settings.secrets.end()) return fail("{} is not in host.json", about(rule.name));
    std::string value = TRY(within(about(rule.name), prepare_value(home, source->second, rule)));
    credentials.wanted_.push_back({&rule, &source->second, std::move(hosts), std::move(value)});
  }
  return credentials;
}

Outcome Credentials::issue(evidence::Journal& journal, const Receipt& admitted) {
  for (const Wanted& wanted : wanted_) {
    evidence::JournaledCredential credential{
        .record = {.secret = wanted.rule->name, .source = std::string(source_name(*wanted.source))},
        .lifetime = wanted.rule->lifetime,
        .hosts = wanted.hosts};
    const Result<> issued = issue_one(wanted, journal, admitted, credential);
    if (!issued) credential.record.detail = issued.error().message;
    // The intent is what revocation needs, and that is already there.
    std::ignore = journal.note_credential(credential, evidence::Durability::unsynced);
    tried_.push_back(std::move(credential));
    if (!issued) return {records_of(tried_), within(about(wanted.rule->name), issued)};
  }
  return {records_of(tried_), {}};
}

Result<> Credentials::issue_one(const Wanted& wanted, evidence::Journal& journal,
                                const Receipt& admitted,
                                evidence::JournaledCredential& credential) {
  const Instant expires = monotonic_time() + credential.lifetime;
  std::string value = wanted.value;
  if (const SecretSettings& source = *wanted.source; source.issue && source.revoke) {
    credential.record.id = random_hex(16);
    credential.revoke = *source.revoke;
    TRY(journal.note_credential(credential, evidence::Durability::synced));
    const std::string printed = TRY(run_issue_command(*home_, *source.issue, admitted, credential));
    value = TRY(usable_value(printed, *wanted.rule));
  }
  credential.record.issued = current_time();
  issued_.push_back({{wanted.rule->name, std::move(value)}, expires});
  return {};
}

Outcome Credentials::revoke(evidence::Journal& journal, const Receipt& admitted) {
  if (tried_.empty()) return {};
  return revoke_credentials(*home_, journal, admitted, std::exchange(tried_, {}));
}

Redactor Credentials::redactor() const {
  std::vector<SecretValue> values;
  for (std::size_t index = 0; index < issued_.size(); ++index)
    add_values_to_mask(values, issued_[index].secret, wanted_[index].rule->basic_user);
  return Redactor(values);
}

Outcome revoke_credentials(const Home& home, evidence::Journal& journal, const Receipt& admitted,
                           std::vector<evidence::JournaledCredential> credentials) {
  std::vector<std::string> failures;
  for (evidence::JournaledCredential& credential : credentials) {
    CredentialRecord& record = credential.record;
    if (credential.revoke.empty() || record.revoked) continue;
    if (const auto revoked = run_revoke_command(home, admitted, credential); !revoked) {
      record.detail = "not revoked: " + revoked.error().message;
      failures.push_back(fmt::format("the credential {} of {} MAY STILL BE LIVE: {}", record.id,
                                     about(record.secret), revoked.error().message));
      continue;
    }
    record.revoked = current_time();
    if (record.issued) record.detail.clear();
    // If this is lost, the credential is only revoked once more.
    std::ignore = journal.note_credential(credential, evidence::Durability::synced);
  }
  if (failures.empty()) return {records_of(credentials), {}};
  return {records_of(credentials),
          fail("{}; `policyrun reconcile` tries again", join(failures, "; "))};
}

}  // namespace policyc::secrets
