#include "runtime/format/envelope.h"

#include "runtime/base/file.h"
#include "tests/unit/support.h"

namespace policyc {
namespace {

TEST_CASE("the DSSE test vector") {
  const auto path = shared_data("dsse/protocol-test-vector.json");
  if (!path) return;
  const Json vector = must(parse_json(must(read_file(*path, mebibytes(1)))));
  const Envelope envelope = must(parse_envelope(canonical_json(*vector.find("envelope"))));
  CHECK(envelope.payload == *vector.find("body")->if_string());
  CHECK(signed_bytes(envelope) == *vector.find("pae")->if_string());
}

TEST_CASE("a signature covers the payload and its type") {
  const PrivateKey key = must(PrivateKey::from_pem(PrivateKey::generate().pem()));
  const PublicKey known = must(parse_public_key(key.public_key().pem()));
  Envelope envelope{"type", "payload"};
  envelope.sign(key);
  envelope.sign(key);
  CHECK(envelope.signatures.size() == 1);
  CHECK(must(parse_envelope(encode_envelope(envelope))).is_signed_by(known));
  CHECK(!envelope.is_signed_by(PrivateKey::generate().public_key()));
  CHECK(!Envelope{"type ", "payload", envelope.signatures}.is_signed_by(known));
  CHECK(!Envelope{"type", "Payload", envelope.signatures}.is_signed_by(known));
  CHECK(error_of(parse_public_key(key.pem())).contains("give the .pub file"));
}

}  // namespace
}  // namespace policyc
