// DSSE envelopes: a payload, its type, and signatures over both.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/base/json.h"
#include "runtime/base/units.h"
#include "runtime/format/keys.h"

namespace policyc {

inline constexpr std::string_view bundle_payload_type = "application/vnd.policyc.bundle.v1+json";
inline constexpr std::string_view request_payload_type = "application/vnd.policyc.request.v1+json";
inline constexpr std::string_view acceptance_payload_type =
    "application/vnd.policyc.acceptance.v1+json";
inline constexpr std::string_view step_payload_type = "application/vnd.policyc.step.v1+json";
inline constexpr std::string_view export_payload_type = "application/vnd.policyc.export.v1+json";
inline constexpr std::string_view layer_payload_type = "application/vnd.policyc.layer.v1+json";
inline constexpr std::string_view receipt_payload_type = "application/vnd.in-toto+json";

inline constexpr Size envelope_size_limit = mebibytes(64);
inline constexpr std::size_t signature_count_limit = 64;

struct Signature {
  std::string key_id;  // only a hint, which nothing signs; it may be empty, or another tool's
  std::string bytes;
  Json::Object other_fields{};
};

struct Envelope {
  std::string payload_type;
  std::string payload;
  std::vector<Signature> signatures{};
  Json hints{};  // unsigned; a request's says where its files lie
  // DSSE has readers ignore the fields that they do not know. They are kept for whoever does.
  Json::Object other_fields{};

  // Replaces an earlier signature by the same key.
  void sign(const PrivateKey& key);
  // The same, for one that was made elsewhere.
  void add_signature(const PublicKey& key, std::string bytes);
  [[nodiscard]] bool is_signed_by(const PublicKey& key) const;
};

// DSSE's pre-authentication encoding: what a signature covers.
std::string signed_bytes(const Envelope& envelope);
std::string encode_envelope(const Envelope& envelope);
// Neither checks a signature nor parses the payload.
Result<Envelope> parse_envelope(std::string_view text);
// With a `payload_type`, any other kind of file is an error that says what the file is.
Result<Envelope> read_envelope(const std::string& path, std::string_view payload_type = "");

}  // namespace policyc
