// The one table of settings. The checker, the defaults and the reference all follow it.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace policyc::compiler {

enum class Block : std::uint8_t {
  policy,
  process,
  filesystem,
  scratch,
  syscalls,
  limits,
  input,
  output,
  secret,
  network,
  allow,  // the braces after an `allow` of a network block
  fetch,
  verify,
  approval,
};

enum class SettingType : std::uint8_t {
  text,
  variable,  // any string without a NUL
  boolean,
  count,
  cores,  // held in thousandths
  size,
  duration,
  range,
  choice,
  choices,
  path,
  patterns,  // relative
  schema,
  scan_rules,
  file,  // named relative to the file that names it
  files,
  command,  // strings, in order
  action,   // an errno, or one of the choices
  host,     // or "*." and a name
  url,
  digest,
  image,      // a choice, or a digest, which is held as `pinned` and one word
  header,     // "Name: … {} …"
  user,       // of Basic authentication
  secret,     // the bare name of one
  addresses,  // ranges, or the choice, which is held as no ranges
  query,      // names, or a choice, which is held as its index and no names
};

enum class Presence : std::uint8_t {
  defaulted,  // `default_text` is a value, as a policy would write it
  derived,    // `default_text` describes the default
  required,
  keyed,  // written as `name KEY …`, once for each key
};

struct SettingInfo {
  Block block;
  std::string_view name;
  SettingType type;
  Presence presence = Presence::derived;
  std::string_view default_text{};
  std::string_view documentation{};
  std::uint64_t least = 0;  // in bytes, milliseconds or thousandths of a core
  std::uint64_t most = 0;
  // Words between spaces. The first list is in the order of the setting's enum.
  std::string_view choices{};
};

// A setting's checked value, in a form that is equal exactly when the meaning is.
struct SettingValue {
  std::uint64_t number = 0;  // a quantity, a boolean, a range's start, an errno or a choice's index
  std::uint64_t most = 0;    // a range's end
  std::vector<std::string> words{};  // text, choices, patterns, names or a file's text
  bool operator==(const SettingValue&) const = default;
};

std::span<const SettingInfo> all_settings();
const SettingInfo* find_setting(Block block, std::string_view name);
std::string_view to_string(Block block);
// A quantity of this setting's type, as a policy would write it.
std::string quantity_text(const SettingInfo& setting, std::uint64_t quantity);
// Does any setting or request rule take this bare word?
bool is_choice_word(std::string_view word);

}  // namespace policyc::compiler
