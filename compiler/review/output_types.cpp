// This follows the order in which runtime/inspector/content.cpp judges a file. A format with a
// header is judged alike under any list that takes it. JSON comes next, and its verdict is final.
// Any other file must satisfy every listed type that can read it, and `binary` has what is left.
//
// So a shorter list may accept more: [csv, text] rejects a formula, and `text` does not. A longer
// one may skip a check: `text` takes a script, which `binary` alone rejects.
#include "compiler/review/output_types.h"

#include <algorithm>

namespace policyc::compiler {
namespace {

using enum OutputType;

bool has_any(const OutputBlock& output, std::initializer_list<OutputType> types) {
  return std::ranges::any_of(types, [&](OutputType type) { return has_type(output, type); });
}

bool takes_anything(const OutputBlock& output) {
  return has_permit(output, Permit::formulas) && has_permit(output, Permit::active_content) &&
         has_permit(output, Permit::executables) &&
         std::ranges::all_of(output.types.value, [](OutputType type) { return type == binary; });
}

// The check of `text` is for control characters, and `csv` and `html` make it too.
bool takes_control_characters(const OutputBlock& output) {
  return !has_any(output, {text, csv}) && has_any(output, {xml, svg, patch, binary});
}

}  // namespace

bool has_type(const OutputBlock& output, OutputType type) {
  return std::ranges::count(output.types.value, type) > 0;
}

bool has_permit(const OutputBlock& output, Permit permit) {
  return std::ranges::count(output.permits.value, permit) > 0;
}

// `binary` takes them too, under the default limits.
bool takes_archives(const OutputBlock& output) {
  return std::ranges::any_of(output.types.value, is_archive) || has_type(output, binary);
}

bool takes_json(const OutputBlock& output) { return has_any(output, {json, jsonl}); }

bool admits(const OutputBlock& old, OutputType type) {
  if (has_type(old, type) || takes_anything(old)) return true;
  if (type == csv) return has_type(old, text);
  if (type == text) return has_type(old, csv) && has_permit(old, Permit::formulas);
  const bool has_header = is_archive(type) || type == png || type == jpeg || type == pdf;
  return has_header && has_type(old, binary);
}

bool admits_all_of(const OutputBlock& old, const OutputBlock& output) {
  return std::ranges::all_of(output.types.value,
                             [&](OutputType type) { return admits(old, type); });
}

bool drops_check(const OutputBlock& old, const OutputBlock& output, OutputType type) {
  if (has_type(output, type)) return false;
  const bool takes_text = has_any(output, {text, csv, html, xml, svg, patch, binary});
  switch (type) {
    case json:
      return old.schema.value && has_any(output, {text, csv, binary});
    case jsonl:  // a first line that fails the schema rejects the file, whatever follows it
      return old.schema.value && has_any(output, {text, csv, patch, binary});
    case text:
      return takes_control_characters(output);
    case csv:
      return has_permit(old, Permit::formulas) ? takes_control_characters(output) : takes_text;
    case html:
      return has_permit(old, Permit::active_content) ? takes_control_characters(output)
                                                     : takes_text;
    case svg:
    case xml:  // on a file that both can read, the two make the same check
      return !has_type(output, xml) && has_any(output, {text, csv, html, patch, binary});
    case patch:
      return takes_text;
    case png:
    case jpeg:
    case pdf:
    case xlsx:
    case zip:
    case tar:
    case binary:
      return false;
  }
  return true;
}

bool keeps_types(const OutputBlock& old, const OutputBlock& output) {
  return admits_all_of(old, output) && std::ranges::none_of(old.types.value, [&](OutputType type) {
           return drops_check(old, output, type);
         });
}

}  // namespace policyc::compiler
