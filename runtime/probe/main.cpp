#include "runtime/base/console.h"
#include "runtime/probe/probe.h"

int main() {
  const policyc::Result<> done = policyc::probe::run_probe();
  if (!done) policyc::print_err(done.error().message + "\n");
  return done ? 0 : 1;
}
