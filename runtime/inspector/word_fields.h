// The fields of a Word document, such as { PAGE } and { DDEAUTO … }, in its XML and in RTF.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/inspector/types/types.h"
#include "runtime/inspector/types/xml_reader.h"

namespace policyc::inspector {

// What the field with this code runs or loads, as a phrase. Empty if it does neither.
std::string active_part_of_field(std::string_view code);

// Follows the events of one XML part.
class WordFields {
 public:
  void start(XmlName element, const std::vector<XmlAttribute>& attributes);
  void end();
  void text(std::string_view piece);
  // As `active_part_of_field`, for the first such field. Call it after the last event.
  std::string finish();

 private:
  enum class Role : std::uint8_t { other, run, code, text, data };

  // A reader that sees one run of a place sees them all.
  struct Place {
    std::size_t container = 0;
    unsigned changes = 0;  // a bit for each kind of tracked change around it
    bool operator==(const Place&) const = default;
  };

  struct Element {
    Role role = Role::other;
    Place place{};
  };

  struct Field {
    Place marker;
    std::string code{};
    bool is_named = false;  // its first word is whole
    bool in_result = false;
  };

  static Role role_of(std::string_view name);
  void enter_marker(const std::vector<XmlAttribute>& attributes);
  void begin_field();
  void interrupt_code();
  void end_code();
  void add_code(std::string_view piece);
  void note(std::string active);
  [[nodiscard]] bool awaits_name() const;
  [[nodiscard]] bool is_beside_marker() const;

  std::vector<Element> open_ = std::vector<Element>(1);
  std::vector<Field> fields_;
  std::size_t unfinished_codes_ = 0;
  std::size_t containers_ = 0;
  std::string active_;
};

// RTF is text, which Word opens under any of its names and whose fields and objects it runs.
// Anything that is not RTF passes.
Result<> check_rtf(std::string_view bytes, const Permits& permits);

}  // namespace policyc::inspector
