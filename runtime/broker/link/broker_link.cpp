#include "runtime/broker/link/broker_link.h"

#include "runtime/base/packet.h"
#include "runtime/format/broker_fields.h"

namespace policyc::broker {

constexpr auto names_of(BrokerSignal /*value*/) {
  return choices("secret", "proxy", "fetch", "listener", "serve", "finish", "noted", "lockfile",
                 "advisories", "fetched", "serving", "forwarding", "decided", "limit", "package");
}

void describe(auto& field, BrokerTask& task) {
  field("rules", task.rules);
  field.optional("hosts", task.hosts);
  field.optional("trusted_certificates", task.trusted_certificates);
  field("time_ms", task.time);
}

void describe(auto& field, BrokerMessage& message) {
  field("signal", message.signal);
  field.optional("name", message.name);
  field.optional("text", message.text);
  field.optional("number", message.number);
  field.optional("decision", message.decision);
  field.optional("limit", message.limit);
  field.optional("package", message.package);
}

std::string encode_broker_task(const BrokerTask& task) { return canonical_json(encode(task)); }

Result<BrokerTask> parse_broker_task(std::string_view text) {
  return decode_text<BrokerTask>(text);
}

Result<> send_broker_message(int socket, const BrokerMessage& message) {
  const std::string bytes = canonical_json(encode(message));
  if (bytes.size() > broker_message_limit) return fail("a message is too long");
  return send_packet(socket, bytes, message.descriptor.get());
}

Result<std::optional<BrokerMessage>> receive_broker_message(int socket) {
  auto packet = TRY(receive_packet(socket, broker_message_limit));
  if (!packet) return std::nullopt;
  auto message = decode_text<BrokerMessage>(packet->bytes);
  if (!message) return fail("a message is not well formed");
  message->descriptor = std::move(packet->descriptor);
  return std::move(*message);
}

}  // namespace policyc::broker
