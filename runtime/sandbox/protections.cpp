#include "runtime/sandbox/protections.h"

namespace policyc::sandbox {

Result<> Protections::do_without(const Shortfall& shortfall) {
  if (!allow_degraded) {
    return with_remedy(
        fail("this host cannot enforce `{}`: {}", shortfall.control, shortfall.cause),
        fmt::format("{}. With --allow-degraded, {}", shortfall.remedy, shortfall.substitute));
  }
  degraded.push_back(fmt::format("{}: {}", shortfall.control, shortfall.substitute));
  shortfalls.push_back(shortfall);
  return {};
}

}  // namespace policyc::sandbox
