// Reads XML that nobody vouches for, as a stream of events.
#pragma once

#include <cstddef>
#include <functional>
#include <string_view>
#include <vector>

#include "runtime/base/result.h"

namespace policyc::inspector {

constexpr std::size_t max_xml_depth = 256;

struct XmlName {
  std::string_view space;  // the namespace's URI, if any
  std::string_view local;
};

struct XmlAttribute {
  XmlName name;
  std::string_view value;
};

// Each may be left empty. The views last until the call returns.
struct XmlEvents {
  std::function<void(XmlName, const std::vector<XmlAttribute>&)> start;
  std::function<void(XmlName)> end;
  std::function<void(std::string_view)> text;  // in pieces
  std::function<void(std::string_view target, std::string_view data)> instruction;
  std::function<void(std::string_view system_id)> external_doctype;  // which is never fetched
};

// Fails on XML that is not well formed, is nested too deeply, or declares an entity or an attribute
// list: those read other files, or make a small file large.
Result<> read_xml(std::string_view bytes, const XmlEvents& events);

}  // namespace policyc::inspector
