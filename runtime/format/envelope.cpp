#include "runtime/format/envelope.h"

#include <algorithm>

#include "runtime/base/base64.h"
#include "runtime/base/file.h"
#include "runtime/base/text.h"

namespace policyc {
namespace {

constexpr int envelope_depth_limit = 32;

Result<std::string_view> string_field(const Json& object, std::string_view name) {
  const Json* field = object.find(name);
  if (field == nullptr || field->if_string() == nullptr) {
    return fail("not a signed envelope: it needs a string `{}`", name);
  }
  return *field->if_string();
}

Result<std::string> base64_field(const Json& object, std::string_view name) {
  auto bytes = decode_base64(TRY(string_field(object, name)));
  if (!bytes) return fail("the envelope's `{}` is not valid base64", name);
  return std::move(*bytes);
}

Json::Object fields_other_than(Json object, std::initializer_list<const char*> known) {
  Json::Object& fields = *object.if_object();
  for (const char* name : known) fields.erase(name);
  return std::move(fields);
}

Result<Signature> parse_signature(const Json& json) {
  Signature signature{.bytes = TRY(base64_field(json, "sig"))};
  if (const Json* hint = json.find("keyid"); hint != nullptr && !hint->is_null())
    signature.key_id = TRY(string_field(json, "keyid"));
  signature.other_fields = fields_other_than(json, {"keyid", "sig"});
  return signature;
}

std::string kind_of_file(std::string_view payload_type) {
  if (payload_type == bundle_payload_type) return "a bundle";
  if (payload_type == request_payload_type) return "a request";
  if (payload_type == receipt_payload_type) return "a receipt";
  if (payload_type == acceptance_payload_type) return "an acceptance";
  return fmt::format("of the unknown type `{}`", shortened(payload_type, 80));
}

}  // namespace

void Envelope::sign(const PrivateKey& key) {
  add_signature(key.public_key(), key.sign(signed_bytes(*this)));
}

void Envelope::add_signature(const PublicKey& key, std::string bytes) {
  const std::string id = key.id();
  // Ed25519 gives the same bytes each time, so they show the key where the hint does not.
  std::erase_if(signatures, [&](const Signature& signature) {
    return signature.key_id == id || signature.bytes == bytes;
  });
  signatures.push_back({id, std::move(bytes)});
}

bool Envelope::is_signed_by(const PublicKey& key) const {
  const std::string message = signed_bytes(*this);
  return std::ranges::any_of(signatures, [&](const Signature& signature) {
    return key.verifies(message, signature.bytes);
  });
}

std::string signed_bytes(const Envelope& envelope) {
  return fmt::format("DSSEv1 {} {} {} ", envelope.payload_type.size(), envelope.payload_type,
                     envelope.payload.size()) +
         envelope.payload;
}

std::string encode_envelope(const Envelope& envelope) {
  Json::Array signatures;
  for (const Signature& signature : envelope.signatures) {
    Json::Object fields = signature.other_fields;
    if (!signature.key_id.empty()) fields["keyid"] = signature.key_id;
    fields["sig"] = encode_base64(signature.bytes);
    signatures.emplace_back(std::move(fields));
  }
  Json::Object object = envelope.other_fields;
  object["payloadType"] = envelope.payload_type;
  object["payload"] = encode_base64(envelope.payload);
  object["signatures"] = std::move(signatures);
  if (!envelope.hints.is_null()) object["hints"] = envelope.hints;
  return pretty_json(std::move(object));
}

Result<Envelope> parse_envelope(std::string_view text) {
  Json json = TRY(parse_json(text, envelope_depth_limit));
  Envelope envelope{.payload_type = std::string(TRY(string_field(json, "payloadType")))};
  envelope.payload = TRY(base64_field(json, "payload"));
  if (const Json* hints = json.find("hints")) envelope.hints = *hints;

  const Json* signatures = json.find("signatures");
  if (signatures == nullptr || signatures->if_array() == nullptr) {
    return fail("not a signed envelope: it needs a list `signatures`");
  }
  if (signatures->if_array()->size() > signature_count_limit) {
    return fail("the envelope has more than {} signatures", signature_count_limit);
  }
  for (const Json& signature : *signatures->if_array()) {
    envelope.signatures.push_back(TRY(parse_signature(signature)));
  }
  envelope.other_fields =
      fields_other_than(std::move(json), {"payloadType", "payload", "signatures", "hints"});
  return envelope;
}

Result<Envelope> read_envelope(const std::string& path, std::string_view payload_type) {
  const std::string text = from_saved_text(TRY(read_file(path, envelope_size_limit)));
  Envelope envelope = TRY(within(path, parse_envelope(text)));
  if (!payload_type.empty() && envelope.payload_type != payload_type) {
    return fail("{} is {}, not {}", path, kind_of_file(envelope.payload_type),
                kind_of_file(payload_type));
  }
  return envelope;
}

}  // namespace policyc
