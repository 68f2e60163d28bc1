// Finds secrets in a stream of bytes, and masks them with as many `*`, so that lengths still hold.
// It knows a value as it is, in base64 at every alignment and in hex, with any of its characters
// percent-encoded or escaped as in JSON, in either case.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace policyc {

// A shorter value would match innocent text.
inline constexpr std::size_t shortest_secret = 8;
inline constexpr std::size_t longest_secret = 16UL * 1024;

struct SecretValue {
  std::string name;
  std::string value;
};

// What Basic authentication sends.
std::string basic_credentials(const std::string& user, const std::string& password);
// Adds `secret`, and with a user also its Basic credentials, whose edges depend on both.
void add_values_to_mask(std::vector<SecretValue>& values, const SecretValue& secret,
                        const std::optional<std::string>& basic_user);

struct SecretForms;

// A copy is cheap, and goes on by itself: make one for each stream.
class Redactor {
 public:
  Redactor() = default;  // masks nothing
  explicit Redactor(const std::vector<SecretValue>& secrets);

  [[nodiscard]] bool is_idle() const { return !forms_; }
  // Appends to `clean` all that is settled. It holds back the last word, since that may go on.
  void feed(std::string_view bytes, std::string& clean);
  // Appends the rest.
  void finish(std::string& clean);
  // A whole text, apart from the stream.
  [[nodiscard]] std::string masked(std::string_view text) const;
  // The names of the secrets that the stream has held so far.
  [[nodiscard]] const std::set<std::string>& found() const { return found_; }
  // The usual ways to write each secret, for a search that can only compare bytes.
  [[nodiscard]] std::vector<SecretValue> spellings() const;

 private:
  // `copy` is as long as `text`.
  void mask(std::string_view text, char* copy);

  std::shared_ptr<const SecretForms> forms_;
  std::string held_;
  std::string held_masked_;
  std::set<std::string> found_;
};

}  // namespace policyc
