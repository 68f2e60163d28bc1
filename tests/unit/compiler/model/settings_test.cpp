#include <set>

#include "compiler/model/settings.h"
#include "runtime/base/json_fields.h"
#include "tests/unit/support.h"

namespace policyc::compiler {
namespace {

TEST_CASE("each limit has one row, and each row one field of the bundle") {
  Limits limits;
  std::set<std::string> given;
  for (const SettingInfo& limit : settings_of(Block::limits)) {
    const std::uint64_t amount = given.size() + 1;
    set_amount(limit, limits, amount);
    CHECK(amount_of(limit, limits) == amount);
    given.insert(std::to_string(amount));
  }
  const Json fields = encode(limits);
  std::set<std::string> written;
  for (const auto& [name, value] : *fields.if_object()) written.insert(canonical_json(value));
  CHECK(written == given);
}

}  // namespace
}  // namespace policyc::compiler
