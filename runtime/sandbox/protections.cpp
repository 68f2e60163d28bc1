#include "runtime/sandbox/protections.h"

namespace policyc::sandbox {

Result<> Protections::do_without(const Shortfall& shortfall) {
  if (!allow_degraded) {
    return fail("this host cannot enforce `{}`: {}{}{}. With --allow-degraded, {}",
                shortfall.control, shortfall.cause, before_remedy, shortfall.remedy,
                shortfall.substitute);
  }
  degraded.push_back(fmt::format("{}: {}", shortfall.control, shortfall.substitute));
  shortfalls.push_back(shortfall);
  return {};
}

}  // namespace policyc::sandbox
