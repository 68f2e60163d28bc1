#include "runtime/sandbox/protections.h"

namespace policyc {

Result<> Protections::do_without(const Shortfall& shortfall) {
  if (!allow_degraded) {
    return fail("this host cannot enforce `{}`: {}. To fix that, {}. With --allow-degraded, {}",
                shortfall.control, shortfall.cause, shortfall.remedy, shortfall.substitute);
  }
  degraded.push_back(fmt::format("{}: {}", shortfall.control, shortfall.substitute));
  return {};
}

}  // namespace policyc
