// The one table of settings. The checker, the defaults, the language server and the reference all
// follow it. A limit's row also names its member of the bundle's `Limits`, and is all that the
// compiler knows of it: assertions, `diff`, ceilings and `show` loop over the rows.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "compiler/model/policy.h"

namespace policyc::compiler {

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
  paths,
  patterns,  // relative
  schema,
  scan_rules,
  file,  // or a folder, named relative to the file that names it
  files,
  command,    // strings, in order
  arguments,  // patterns in order, with a NUL for `any`; `number` is 1 after `rest`
  action,     // an errno, or one of the choices
  host,       // or "*." and a name
  url,
  registry,  // a host, or a URL
  names,     // of packages
  digest,
  image,      // a choice, or a digest, which is held as `pinned` and one word
  header,     // "Name: … {} …"
  user,       // of Basic authentication
  secret,     // the bare name of one
  addresses,  // ranges, or the choice, which is held as no ranges
  ports,      // numbers, held as words
  query,      // names, or a choice, which is held as its index and no names
};

enum class Presence : std::uint8_t {
  defaulted,  // `default_text` is a value, as a policy would write it
  derived,    // `default_text` describes the default
  required,
  keyed,  // written as `name KEY …`, once for each key
};

// In bytes, milliseconds or thousandths of a core; or a count, or the index of a choice.
using Amount = Setting<std::uint64_t>;

enum class Wider : std::uint8_t { if_larger, if_smaller };

// Of a setting that a policy has once, and whose values are in order, so that of any two values one
// grants more.
struct Grant {
  // A limit's member, or how to read any other setting.
  std::variant<Size Limits::*, Duration Limits::*, std::uint64_t Limits::*,
               Amount (*)(const Policy&)>
      field;
  std::string_view example;  // what a job may do with the wider value, which is {}
  Wider wider = Wider::if_larger;
  // Of a derived limit: its default, and the names of the earlier limits that it is made from. A
  // ceiling bounds a setting that it writes, and also one whose sources it all writes.
  std::uint64_t (*derive)(const Limits&) = nullptr;
  std::string_view sources{};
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
  std::optional<Grant> grant{};
};

std::span<const SettingInfo> all_settings();
std::span<const SettingInfo> settings_of(Block block);
const SettingInfo* find_setting(Block block, std::string_view name);
using policyc::to_string;  // which the next line would hide
std::string_view to_string(Block block);
// A quantity of this setting's type, as a policy would write it.
std::string quantity_text(const SettingInfo& setting, std::uint64_t quantity);

// `setting` must have a `grant`.
Amount amount_of(const SettingInfo& setting, const Policy& policy);
// `limit` must be a row of the `limits` block.
std::uint64_t amount_of(const SettingInfo& limit, const Limits& limits);
void set_amount(const SettingInfo& limit, Limits& limits, std::uint64_t amount);

}  // namespace policyc::compiler
