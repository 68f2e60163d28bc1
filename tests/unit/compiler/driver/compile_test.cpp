#include <type_traits>

#include "compiler/driver/compile.h"
#include "tests/unit/compiler/check/loading.h"

namespace policyc::compiler {
namespace {

static_assert(!std::is_default_constructible_v<ProvedBundle> &&
                  !std::is_constructible_v<ProvedBundle, Bundle>,
              "only the proof may make a ProvedBundle");

FileReader reader_of(const std::string& body) {
  return [text = policy_text(body, "import std.python")](
             const WantedFile& /*wanted*/) -> Result<std::string> { return text; };
}

TEST_CASE("the envelope of a proved bundle holds that bundle, unsigned") {
  const Compilation compilation =
      must(compile_policy("main.policy", reader_of("use python.script; limits { log = 7B }")));
  REQUIRE(compilation.compiled);
  const ProvedBundle proved = must(compilation.compiled->prove());
  CHECK(proved.bundle().limits.log.bytes == 7);
  CHECK(must(parse_bundle(proved.envelope().payload)) == proved.bundle());
  CHECK(proved.envelope().signatures.empty());
}

TEST_CASE("what only a ceiling may grant is an error in a job") {
  const FileReader reader = reader_of(R"(network all { purpose = "Any"; host = "*"; allow GET "/" }
    syscalls { default = allow because "Test" })");
  const LoadedPolicy job = must(check_policy("main.policy", reader, PolicyRole::job));
  CHECK_FALSE(job.policy);
  CHECK(codes_of(job).contains(name_of(Code::ceiling_only_host)));
  CHECK_FALSE(must(compile_policy("main.policy", reader)).compiled);
  CHECK(must(check_policy("main.policy", reader, PolicyRole::job_or_ceiling)).policy);
}

}  // namespace
}  // namespace policyc::compiler
