#include "runtime/evidence/record.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "runtime/base/base64.h"
#include "runtime/base/json_fields.h"
#include "runtime/base/text.h"

namespace policyc::evidence {

constexpr auto names_of(Event /*value*/) {
  return choices("started", "receipt", "trust", "invalidated", "pruned", "alert_failed");
}

constexpr std::int64_t record_format = 1;

void describe(auto& field, Record& record) {
  std::int64_t format = record_format;
  field("format", format);
  field("sequence", record.sequence);
  field("previous", record.previous);
  field("time", record.time);
  field("event", record.event);
  field("data", record.data);
  field.optional("sig", record.signature);
}

struct StoredReceipt {
  Json statement;
  std::string key_id;
  std::string signature;
};

void describe(auto& field, StoredReceipt& stored) {
  field("statement", stored.statement);
  field("keyid", stored.key_id);
  field("sig", stored.signature);
}

struct StoredStart {
  Json admitted;
  std::vector<Digest> files;
};

void describe(auto& field, StoredStart& stored) {
  field("admitted", stored.admitted);
  field("files", stored.files);
}

namespace {

std::string bytes_to_sign(const Json& unsigned_record) {
  return signed_bytes({"application/vnd.policyc.record.v1+json", canonical_json(unsigned_record)});
}

// A quote inside a string is escaped, so `opening` can only be found at a real field.
std::string_view text_after(std::string_view text, std::string_view opening, char closing) {
  const auto* found =
      static_cast<const char*>(memmem(text.data(), text.size(), opening.data(), opening.size()));
  if (found == nullptr) return {};
  text.remove_prefix(static_cast<std::size_t>(found - text.data()) + opening.size());
  return text.substr(0, text.find(closing));
}

// The record's own fields come after `data`, which ends with the line's last brace but one.
std::string_view own_fields(std::string_view line) {
  const auto* data_end = static_cast<const char*>(
      memrchr(line.data(), '}', std::max<std::size_t>(line.size(), 1) - 1));
  return data_end == nullptr ? line : line.substr(static_cast<std::size_t>(data_end - line.data()));
}

}  // namespace

std::string sign_record(Record record, const PrivateKey& key) {
  record.signature.clear();
  Json json = encode(record);
  const std::string signature = encode_base64(key.sign(bytes_to_sign(json)));
  json.if_object()->emplace("sig", signature);
  return canonical_json(json);
}

Result<Record> parse_record(std::string_view line) {
  const Json json = TRY(parse_json(line));
  TRY(check_format(json, record_format));
  return decode<Record>(json);
}

bool is_signed_by(Record record, const PublicKey& key) {
  const auto signature = decode_base64(std::exchange(record.signature, ""));
  return signature && key.verifies(bytes_to_sign(encode(record)), *signature);
}

std::optional<std::uint64_t> sequence_in(std::string_view line) {
  return parse_unsigned(text_after(own_fields(line), R"("sequence":)", ','));
}

std::optional<Digest> previous_in(std::string_view line) {
  const auto digest = parse_digest(text_after(own_fields(line), R"("previous":")", '"'));
  return digest ? std::optional(*digest) : std::nullopt;
}

std::optional<Timestamp> time_in(std::string_view line) {
  const auto time = parse_timestamp(text_after(own_fields(line), R"("time":")", '"'));
  return time ? std::optional(*time) : std::nullopt;
}

std::string_view attempt_in(std::string_view line) {
  return text_after(line, R"("attempt":")", '"');
}

bool may_be(std::string_view line, Event event) {
  // The canonical form puts `event` after the long `data`, and only short fields after that.
  constexpr std::size_t tail = 400;
  constexpr std::string_view opening = R"("event":")";
  line.remove_prefix(line.size() - std::min(line.size(), tail));
  const auto* found =
      static_cast<const char*>(memmem(line.data(), line.size(), opening.data(), opening.size()));
  return found != nullptr &&
         line.substr(static_cast<std::size_t>(found - line.data()) + opening.size())
             .starts_with(name_in(event));
}

Json to_json(const JobStart& started) {
  return encode(StoredStart{to_json(started.admitted), started.files});
}

Result<JobStart> start_in(const Record& record) {
  auto stored = TRY(decode<StoredStart>(record.data));
  return JobStart{TRY(parse_predicate(stored.admitted)), std::move(stored.files)};
}

Result<Receipt> receipt_in(const Record& record) {
  const Json* statement = record.data.find("statement");
  return parse_statement(statement != nullptr ? *statement : Json());
}

Json receipt_record_data(Json statement, const Envelope& envelope) {
  const Signature& signature = envelope.signatures.front();
  return encode(
      StoredReceipt{std::move(statement), signature.key_id, encode_base64(signature.bytes)});
}

Result<Envelope> envelope_in(const Record& record) {
  const auto stored = TRY(decode<StoredReceipt>(record.data));
  return Envelope{std::string(receipt_payload_type),
                  canonical_json(stored.statement),
                  {{stored.key_id, decode_base64(stored.signature).value_or("")}}};
}

}  // namespace policyc::evidence
