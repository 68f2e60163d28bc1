// One line of the evidence log: canonical JSON that names the digest of the line before.
//
//   {"data":{…},"event":"started","format":1,"previous":"sha256:…","sequence":7,"sig":"…","time":"…"}
//
// `sig` is the host key's DSSE signature of the same object without `sig`.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/base/digest.h"
#include "runtime/format/envelope.h"
#include "runtime/format/receipt.h"

namespace policyc::evidence {

inline constexpr Size record_size_limit = mebibytes(64);

enum class Event : std::uint8_t { started, receipt, trust, invalidated, pruned, alert_failed };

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

// These pick a field out of a line without parsing it. That is a hundred times quicker, and checks
// nothing: parse the line before acting on it.
std::optional<std::uint64_t> sequence_in(std::string_view line);
std::optional<Digest> previous_in(std::string_view line);
std::optional<Timestamp> time_in(std::string_view line);
// Empty if the record is about no attempt.
std::string_view attempt_in(std::string_view line);
// Never false for a record of that event.
bool may_be(std::string_view line, Event event);

// A `started` record's data.
struct JobStart {
  Receipt admitted;           // as it stood when the approval was used
  std::vector<Digest> files;  // of the code, inputs and stdin, so that a file's users can be found
};
Json to_json(const JobStart& started);
Result<JobStart> start_in(const Record& record);

// A `receipt` record's data is the Statement as plain JSON, for tools such as jq, and its
// signature.
Json receipt_record_data(Json statement, const Envelope& envelope);
Result<Envelope> envelope_in(const Record& record);
Result<Receipt> receipt_in(const Record& record);

}  // namespace policyc::evidence
