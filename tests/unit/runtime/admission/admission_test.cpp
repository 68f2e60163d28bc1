#include "runtime/admission/signers.h"
#include "runtime/admission/single_use.h"
#include "runtime/home/home.h"
#include "tests/unit/support.h"

namespace policyc::admission {
namespace {

Timestamp in(Duration delay) { return {current_time().unix_milliseconds + delay.milliseconds}; }

TEST_CASE("roles are filled whenever some seating fills them") {
  const Signatures signatures{{{"a", {"x", "y", "z"}}, {"b", {"x", "y"}}, {"c", {"x"}}}};
  CHECK(must(fill_roles(signatures, {{"x", 1}, {"y", 1}, {"z", 1}}, "request")).size() == 3);
  CHECK(error_of(fill_roles(signatures, {{"y", 2}, {"z", 1}}, "request"))
            .contains("role `z` and has 0"));
}

TEST_CASE("an approval is used once, and only in its time") {
  TemporaryFolder folder;
  const std::string home = must(open_home(folder.path()));
  Request request{
      .job_id = random_hex(16), .created = in(seconds(3600)), .expires = in(seconds(3700))};
  CHECK(error_of(use_approval(home, request, {})).contains("future"));
  request.created = current_time();
  must(use_approval(home, request, {}));
  CHECK(error_of(use_approval(home, request, {})).contains("already used"));

  // As if the clock had been an hour ahead when `prune` ran.
  CHECK(must(forget_expired(home, in(seconds(7200)))) == 1);
  must(check_usable(home, request));
  CHECK(error_of(use_approval(home, request, {})).contains("`prune` has forgotten"));

  request = {.job_id = random_hex(16), .expires = current_time()};
  CHECK(error_of(use_approval(home, request, {})).contains("expired"));
}

}  // namespace
}  // namespace policyc::admission
