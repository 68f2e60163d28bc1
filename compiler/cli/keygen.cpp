#include "compiler/cli/commands.h"
#include "compiler/cli/common.h"
#include "compiler/cli/signing_key.h"
#include "runtime/base/console.h"

namespace policyc::compiler {
namespace {

Result<Status> keygen(const Arguments& arguments) {
  const std::string name = arguments.get("NAME");
  if (name.empty() || name.ends_with('/')) return fail("name the key, such as `publisher`");
  const PublicKey key = arguments.has("--pass-phrase") ? TRY(create_locked_key_pair(name))
                                                       : TRY(create_key_pair(name)).public_key();
  print_out(key.id() + "\n");
  return Status::fine;
}

}  // namespace

Command keygen_command() {
  return {.name = "keygen",
          .summary = "Make an Ed25519 key pair, and print its id",
          .example = "policyc keygen publisher",
          .options = {{"NAME", Arity::required, "", "Writes NAME.key and NAME.pub"},
                      {"--pass-phrase", Arity::flag, "",
                       "Ask for a pass phrase, and encrypt NAME.key with it"}},
          .run = exit_status_of<keygen>};
}

}  // namespace policyc::compiler
