// The broker of one job, from the supervisor's side. See runtime/format/broker_link.h.
//
//   prepare → (the approval is used up) → start → fetch… → serve → (the job runs) → finish
#pragma once

#include <memory>
#include <optional>

#include "runtime/home/host_settings.h"
#include "runtime/secrets/credentials.h"
#include "runtime/supervisor/network/network_ledger.h"
#include "runtime/supervisor/side_sandbox.h"

namespace policyc::supervisor {

// For all of a job's fetches together.
inline constexpr Duration fetch_patience = seconds(300);

class BrokerRun final : public Companion {
 public:
  BrokerRun(const sandbox::SandboxPlan& job_plan, const HostSettings& settings, evidence::RunningFile& running,
            Receipt& receipt, StopRequests& stop_requests)
      : job_plan_(job_plan),
        settings_(settings),
        receipt_(receipt),
        stop_requests_(stop_requests),
        ledger_(running) {}

  // Builds its sandbox, and runs nothing.
  Result<> prepare();
  Result<> start(const std::vector<secrets::Credential>& credentials, const Redactor& redactor);
  // Into the job's sandbox, and the receipt.
  Result<> fetch(const FetchRule& rule, sandbox::Sandbox& job);
  // A job with only fetches is served nothing, and its broker ends here.
  Result<> serve(sandbox::Sandbox& job, std::vector<Fd> listeners);
  // Fails unless the broker lived until now, and reported everything.
  Result<> finish();
  // Once the receipt has the job's termination.
  void close_ledger() { ledger_.close(receipt_); }

  [[nodiscard]] int descriptor() const override { return link_.get(); }
  Result<> attend() override;
  void wind_down() override;

 private:
  Result<> send(const broker::BrokerMessage& message);
  // One message. Those for the ledger go there, and any other is returned.
  Result<std::optional<broker::BrokerMessage>> hear();
  // Until the link or `other` is readable. True if the link is.
  Result<bool> wait(Duration deadline, int other = -1);
  Result<broker::BrokerMessage> await(broker::BrokerSignal signal, Duration deadline);
  Result<> download(const FetchRule& rule, int file);
  Failure lose(const std::string& how);

  const sandbox::SandboxPlan& job_plan_;
  const HostSettings& settings_;
  Receipt& receipt_;
  StopRequests& stop_requests_;
  NetworkLedger ledger_;
  Helper helper_;
  std::optional<SideSandbox> side_;
  sandbox::Sandbox* sandbox_ = nullptr;
  sandbox::SealedSandbox* sealed_ = nullptr;
  Fd link_;
  Duration fetch_deadline_{};
  bool is_started_ = false;
  bool is_finishing_ = false;
  Result<> health_;
};

}  // namespace policyc::supervisor
