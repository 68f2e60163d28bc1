// One line of the evidence log: canonical JSON that names the digest of the line before.
//
//   {"data":{…},"event":"started","format":1,"previous":"sha256:…","sequence":7,"sig":"…","time":"…"}
//
// `sig` is the host key's DSSE signature of the same object without `sig`.
#pragma once

#include <optional>
#include <string>

#include "runtime/format/digest.h"
#include "runtime/format/envelope.h"
#include "runtime/format/receipt.h"

namespace policyc {

enum class Event : std::uint8_t { started, receipt, trust };

struct Record {
  std::uint64_t sequence = 0;  // from 1
  std::optional<Digest> previous{};
  Timestamp time{};
  Event event = Event::started;
  Json data{};
  std::string signature{};  // in base64
};

// Without the newline.
std::string sign_record(Record record, const PrivateKey& key);
Result<Record> parse_record(std::string_view line);
bool is_signed_by(Record record, const PublicKey& key);

// A `receipt` record's data is the Statement as plain JSON, for tools such as jq, and its
// signature.
Json receipt_record_data(Json statement, const Envelope& envelope);
Result<Envelope> envelope_in(const Record& record);

}  // namespace policyc
