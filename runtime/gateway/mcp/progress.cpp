#include "runtime/gateway/mcp/progress.h"

#include <utility>

namespace policyc::gateway::mcp {
namespace {

constexpr Duration least_progress_interval{200};
// A client may restart its time-out at each notification.
constexpr Duration most_progress_interval = seconds(5);
constexpr std::size_t progress_text_limit = 1000;

}  // namespace

std::optional<Progress> Progress::wanted_by(const Json& params) {
  const Json* meta = params.find("_meta");
  const Json* token = meta != nullptr ? meta->find("progressToken") : nullptr;
  if (token == nullptr || (token->if_string() == nullptr && token->if_integer() == nullptr))
    return std::nullopt;
  return Progress(*token);
}

OutputListener Progress::listener(const std::function<void(Json)>& notify,
                                  const std::function<bool()>& is_abandoned) {
  return [this, &notify, &is_abandoned](const Printed& printed) {
    if (auto notification = hear(printed)) notify(std::move(*notification));
    return !is_abandoned();
  };
}

std::optional<Json> Progress::hear(const Printed& printed) {
  unsent_ += printed.output + printed.errors;
  std::size_t cut = unsent_.size() - std::min(unsent_.size(), progress_text_limit);
  while (cut < unsent_.size() && (static_cast<unsigned char>(unsent_[cut]) & 0xc0) == 0x80) ++cut;
  unsent_.erase(0, cut);
  if (monotonic_time() <
      last_sent_ + (unsent_.empty() ? most_progress_interval : least_progress_interval))
    return std::nullopt;
  last_sent_ = monotonic_time();
  const std::string message =
      unsent_.empty() ? "still running" : "untrusted output: " + std::exchange(unsent_, "");
  return Json::Object{
      {"jsonrpc", "2.0"},
      {"method", "notifications/progress"},
      {"params",
       Json::Object{{"progressToken", token_}, {"progress", ++sent_}, {"message", message}}}};
}

}  // namespace policyc::gateway::mcp
