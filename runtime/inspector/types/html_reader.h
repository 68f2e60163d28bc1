// Reads every tag and style sheet that any browser could find in a page, without building a tree.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/base/result.h"

namespace policyc::inspector {

struct HtmlAttribute {
  std::string name;   // in lower case, with any prefix
  std::string value;  // decoded
};

struct HtmlTag {
  std::string name;  // in lower case, with any prefix
  std::vector<HtmlAttribute> attributes;
  bool closes_itself = false;
};

struct HtmlEvents {
  std::function<void(const HtmlTag&)> start;
  std::function<void(std::string_view)> style_sheet;  // once for each way to read it
  std::function<void(std::string_view target)> instruction;
};

// Fails on a page that two parsers could split into tags in different ways.
//
// Of the elements whose content may be text, it knows `style` and `title`. The caller must refuse
// the others, such as `script` and `textarea`, and those that change how their content is read:
// `math`, `select`, `template` and `frameset`.
Result<> read_html(std::string_view text, const HtmlEvents& events);

}  // namespace policyc::inspector
