// Serves one session's holder, on the socket that link/session_link.h describes.
#pragma once

#include "runtime/admission/admission.h"
#include "runtime/format/envelope.h"
#include "runtime/steps/running_steps.h"
#include "runtime/steps/step_ledger.h"
#include "runtime/steps/stepper_start.h"
#include "runtime/supervisor/step.h"

namespace policyc::steps {

// What a session needs of the attempt around it.
class SessionHost {
 public:
  SessionHost() = default;
  SessionHost(const SessionHost&) = delete;
  SessionHost& operator=(const SessionHost&) = delete;
  virtual ~SessionHost() = default;

  // A failure of any of these ends the session.
  virtual Result<admission::StepSigners> check_signers(const Envelope& step) = 0;
  virtual Result<> check_not_revoked() = 0;
  virtual Result<> close_network() = 0;
  // Inspects a copy of /out, and puts what passes into `folder` once `keep` has taken the record.
  // Gives the signed record, or why nothing was exported.
  virtual Result<Result<Envelope>> export_outputs(
      ExportRecord record, const std::string& folder, const std::set<std::string>& leaked,
      const std::function<Result<>(const ExportRecord&)>& keep) = 0;

  [[nodiscard]] virtual const Request& request() const = 0;
  [[nodiscard]] virtual bool has_network() const = 0;
  [[nodiscard]] virtual const std::vector<Denial>& network_denials() const = 0;
};

class StepServer final : public supervisor::StepSource {
 public:
  StepServer(const Bundle& bundle, SessionHost& host, StepLedger& ledger, Fd caller,
             StepperLink stepper);

  [[nodiscard]] Watched wanted() const override;
  [[nodiscard]] Instant deadline() const override;
  Result<> attend(const Watched& seen, const supervisor::Troubles& troubles) override;
  [[nodiscard]] bool is_closing() const override { return is_closing_; }
  void wind_down() override;

  [[nodiscard]] bool was_idle() const { return was_idle_; }
  // Not zero if the holder said, on closing, that the work had failed.
  [[nodiscard]] int closing_status() const { return closing_status_; }

 private:
  Result<> greet();
  Result<> hear_stepper();
  Result<> hear_caller();
  Result<> take_call(const Frame& call);
  Result<> take_step(std::uint32_t call, Patience patience, const std::string& text);
  Result<> close_network(std::uint32_t call, StepRecord record);
  Result<> export_outputs(std::uint32_t call, const std::string& folder);
  Result<> end_step(StepRecord& record);
  Result<> refuse(std::uint32_t call, const Error& error, ErrorKind kind = ErrorKind::other);
  [[nodiscard]] Result<> check_links(const stepper::TaskSpec& task) const;
  Result<> begin_closing();

  const Bundle& bundle_;
  SessionHost& host_;
  StepLedger& ledger_;
  FrameLink caller_;
  StepperLink link_;
  FrameLink& stepper_ = link_.frames;
  RunningSteps running_;
  const supervisor::Troubles* troubles_ = nullptr;  // during `attend`
  Instant quiet_until_;  // when the session stops waiting for the stepper, or for a step
  std::size_t exports_tried_ = 0;
  bool is_open_ = false;
  bool is_closing_ = false;
  bool was_idle_ = false;
  int closing_status_ = 0;
};

}  // namespace policyc::steps
