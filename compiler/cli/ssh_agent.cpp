#include "compiler/cli/ssh_agent.h"

#include <endian.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cstdlib>

#include "runtime/base/file.h"

namespace policyc::compiler {
namespace {

enum class AgentMessage : char { list_keys = 11, keys = 12, sign = 13, signature = 14 };

// OpenSSH's agent closes the connection at a longer message.
constexpr Size agent_message_limit = kibibytes(256);
constexpr std::size_t signature_size = 64;

std::string with_length(std::string_view bytes) {
  const std::uint32_t length = htobe32(static_cast<std::uint32_t>(bytes.size()));
  return std::string(reinterpret_cast<const char*>(&length), sizeof length).append(bytes);
}

std::string ssh_form(const PublicKey& key) {
  return std::string(ssh_key_prefix).append(key.bytes.begin(), key.bytes.end());
}

Result<> read_exactly(const Fd& agent, char* place, std::size_t size) {
  if (recv(agent.get(), place, size, MSG_WAITALL) == static_cast<ssize_t>(size)) return {};
  return fail("ssh-agent gave no answer");
}

Result<std::string> ask_agent(AgentMessage question, const std::string& content,
                              AgentMessage wanted) {
  const char* path = std::getenv("SSH_AUTH_SOCK");
  if (path == nullptr)
    return fail("an SSH key signs through ssh-agent, and SSH_AUTH_SOCK is not set");
  sockaddr_un address{.sun_family = AF_UNIX};
  std::string_view(path).copy(address.sun_path, sizeof address.sun_path - 1);
  const Fd agent(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const std::string message = with_length(static_cast<char>(question) + content);
  if (message.size() > agent_message_limit.bytes) {
    return with_advice(
        fail("ssh-agent signs at most {}, and this is larger", to_string(agent_message_limit)),
        "use a key from `policyc keygen --pass-phrase`");
  }
  if (connect(agent.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0 ||
      send(agent.get(), message.data(), message.size(), MSG_NOSIGNAL) != std::ssize(message))
    return fail_errno("cannot reach ssh-agent at {}", path);
  std::uint32_t length = 0;
  TRY(read_exactly(agent, reinterpret_cast<char*>(&length), sizeof length));
  std::string answer(std::min<std::uint64_t>(be32toh(length), agent_message_limit.bytes), '\0');
  TRY(read_exactly(agent, answer.data(), answer.size()));
  if (!answer.starts_with(static_cast<char>(wanted))) return fail("ssh-agent refused");
  return answer;
}

}  // namespace

Result<> check_agent_has(const PublicKey& key) {
  if (TRY(ask_agent(AgentMessage::list_keys, "", AgentMessage::keys))
          .contains(with_length(ssh_form(key))))
    return {};
  return fail("ssh-agent does not have this key; add it with `ssh-add`");
}

Result<std::string> sign_with_agent(const PublicKey& key, std::string_view message) {
  const std::string no_flags(4, '\0');
  const std::string answer = TRY(
      ask_agent(AgentMessage::sign, with_length(ssh_form(key)) + with_length(message) + no_flags,
                AgentMessage::signature));
  std::string signature = answer.substr(answer.size() - std::min(answer.size(), signature_size));
  if (!key.verifies(message, signature))
    return fail("ssh-agent gave a signature that is not valid");
  return signature;
}

}  // namespace policyc::compiler
