#include "runtime/runner/sandboxes.h"

#include "runtime/supervisor/network/job_network.h"

namespace policyc::runner {

Result<> Sandboxes::open_job(const Bundle& bundle, const std::string& image_root,
                             std::map<std::string, std::string> layer_roots, bool is_session) {
  std::vector<sandbox::Listener> listeners = supervisor::network_listeners(bundle.broker);
  if (is_session) listeners.push_back(steps::stepper_listener());
  job = TRY(supervisor.open_job({.bundle = bundle,
                                 .image_root = image_root,
                                 .layer_roots = std::move(layer_roots),
                                 .generated = supervisor::network_files(bundle.broker),
                                 .listeners = std::move(listeners)}));
  return {};
}

Result<supervisor::LoadedCommand> Sandboxes::load(const sandbox::JobCommand& command,
                                                  bool is_session) {
  const supervisor::LoadedCommand loaded = TRY(job->load(command));
  broker_listeners = job->sandbox().take_listeners();
  if (is_session) {
    stepper.listener = std::move(broker_listeners.back());
    broker_listeners.pop_back();
  }
  return loaded;
}

Result<> Sandboxes::prepare_broker(const Bundle& bundle, const HostSettings& settings) {
  if (broker || !bundle.broker.needs_broker()) return {};
  return broker.emplace(supervisor, bundle).prepare(settings);
}

sandbox::HostTerms host_terms(const Home& home, const std::string& attempt,
                              const std::optional<Digest>& guest) {
  sandbox::HostTerms terms{.name = "policyrun-" + attempt, .cache_file = home.runsc_flags()};
  if (guest) terms.guest = {*guest, home.image(*guest) + "/root", home.guest_snapshots()};
  return terms;
}

}  // namespace policyc::runner
