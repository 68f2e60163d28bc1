// The broker of one job, from the supervisor's side. The messages are in
// runtime/broker/link/broker_link.h.
//
//   prepare → (the approval is used up) → start → fetch… → inform → serve → (the job runs) →
//   finish → account
//
// The broker reads a job's bytes and a server's, so it is not trusted. If it ends early, stays
// silent or speaks out of turn, it is "lost": it is killed, and `finish` fails.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/advisories/database.h"
#include "runtime/home/host_settings.h"
#include "runtime/secrets/credentials.h"
#include "runtime/supervisor/network/network_ledger.h"
#include "runtime/supervisor/session.h"

namespace policyc::supervisor {

// The job's rules, with the names that this host resolves itself and the certificates it trusts.
Result<broker::BrokerTask> broker_task(const Bundle& job, const HostSettings& settings);

class BrokerRun final : public Companion {
 public:
  BrokerRun(Supervisor& supervisor, const Bundle& job) : supervisor_(supervisor), job_(job) {}

  // Builds its sandbox, and runs nothing.
  Result<> prepare(const HostSettings& settings);
  // Would `prepare` tell it the same now: its rules, certificates and sources of names?
  [[nodiscard]] bool is_current(const HostSettings& settings) const;
  Result<> start(evidence::Journal& journal, const std::vector<secrets::Credential>& credentials,
                 const Redactor& redactor);
  // Downloads the file into the job's sandbox.
  Result<FetchedFile> fetch(const FetchRule& rule, sandbox::Sandbox& job);
  // Gives it what `packages` blocks are judged by: the job's lockfiles, and the host's advisories.
  Result<> inform(sandbox::Sandbox& job, std::vector<AdvisoryDatabase> databases);
  // Passes on those that it does not have yet.
  Result<> renew_advisories(std::vector<AdvisoryDatabase> databases);
  // A job with only fetches is served nothing, and its broker ends here.
  Result<> serve(sandbox::Sandbox& job, std::vector<Fd> sockets);
  // Closes its session. Fails unless the broker lived until now, and reported everything.
  Result<> finish();
  [[nodiscard]] const std::vector<Denial>& denials() const { return ledger_.denials(); }
  // Once, after `finish`.
  NetworkAccount account(const Termination& end) { return ledger_.close(end); }

  [[nodiscard]] int descriptor() const override { return link_.get(); }
  Result<> attend() override;
  void wind_down() override;

 private:
  std::map<Ecosystem, std::string> advisory_versions_;
  Result<> send(const broker::BrokerMessage& message);
  // One message. Those for the ledger go there, and any other is returned.
  Result<std::optional<broker::BrokerMessage>> receive();
  // Until the link or `other` is readable. True if the link is.
  Result<bool> wait(Instant deadline, int other = -1);
  Result<broker::BrokerMessage> await(broker::BrokerSignal signal, Instant deadline);
  Result<Measured> download(const FetchRule& rule, int file);
  void ask_to_finish(Duration patience);
  void hear_last_words();
  Failure lose(const std::string& how);

  Supervisor& supervisor_;
  const Bundle& job_;
  Digest told_;
  std::optional<std::string> proxy_;
  NetworkLedger ledger_;
  Helper helper_;
  std::unique_ptr<Session> session_;  // it refers to the helper's bundle
  std::optional<LoadedCommand> command_;
  Fd link_;
  Instant fetch_deadline_{};
  bool is_started_ = false;
  bool is_finishing_ = false;
  Result<> health_;
};

}  // namespace policyc::supervisor
