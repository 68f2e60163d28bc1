// A part may have any name: Office finds it through content types and relationships. So a feature
// is looked for in those, in the elements that use it, and in the names that it usually has.
#include "runtime/inspector/office.h"

#include <algorithm>
#include <array>

#include "runtime/inspector/types/xml_reader.h"
#include "runtime/support/text.h"

namespace policyc {
namespace {

struct Marker {
  std::string_view word;
  std::string_view feature;
};

// Found anywhere in a part's name, a content type or a relationship's type, in lower case.
constexpr auto type_markers = std::to_array<Marker>({
    {"vbaproject", "macros"},
    {"macroenabled", "macros"},
    {"macrosheet", "macros"},
    {"dialogsheet", "macros"},
    {"activex", "an ActiveX control"},
    {"oleobject", "an OLE object"},
    {"/embeddings/", "an OLE object"},
    {"externallink", "an external link"},
    {"connections", "a data connection"},
    {"querytable", "a data connection"},
    {"webextension", "an add-in"},
});

constexpr auto element_markers = std::to_array<Marker>({
    {"ddeLink", "a DDE link"},
    {"oleLink", "an OLE object"},
    {"oleObject", "an OLE object"},
    {"externalReference", "an external link"},
    {"connection", "a data connection"},
    {"DataMashup", "a data connection"},
});

// Found in a formula outside its strings, in lower case and without spaces.
constexpr auto formula_markers = std::to_array<Marker>({
    {"|", "a DDE formula"},
    {"webservice(", "a formula that fetches data"},
    {"image(", "a formula that fetches data"},
    {"rtd(", "a formula that fetches data"},
    {"call(", "a formula that runs code"},
    {"exec(", "a formula that runs code"},
    {"register(", "a formula that runs code"},
    {"register.id(", "a formula that runs code"},
});

constexpr auto formula_elements =
    std::to_array<std::string_view>({"f", "formula", "formula1", "formula2", "definedName",
                                     "calculatedColumnFormula", "totalsRowFormula"});

bool has_part(const std::vector<ZipEntry>& layout, std::string_view name) {
  return std::ranges::any_of(
      layout, [&](const ZipEntry& entry) { return to_lower_ascii(entry.name) == name; });
}

std::string attribute(const std::vector<XmlAttribute>& attributes, std::string_view name) {
  for (const XmlAttribute& each : attributes) {
    if (each.name.local == name && each.name.space.empty()) return to_lower_ascii(trim(each.value));
  }
  return "";
}

bool is_ordinary_hyperlink(const std::vector<XmlAttribute>& attributes) {
  const std::string target = attribute(attributes, "Target");
  return attribute(attributes, "Type").ends_with("/hyperlink") &&
         std::ranges::any_of(std::array{"http://", "https://", "mailto:", "#"},
                             [&](const char* start) { return target.starts_with(start); });
}

// Without its strings and quoted sheet names: SUM('a|b'!A1) & "x" gives sum(!a1)&.
std::string code_of(std::string_view formula) {
  std::string code;
  char quote = 0;
  for (const char letter : formula) {
    if (quote != 0) {
      if (letter == quote) quote = 0;
    } else if (letter == '"' || letter == '\'') {
      quote = letter;
    } else if (static_cast<unsigned char>(letter) > ' ') {
      code += letter;
    }
  }
  // In a table's column name a lone quote is an escape, and would hide all that follows it.
  return to_lower_ascii(quote != 0 || code.contains('[') ? formula : code);
}

// Also in UTF-16, and after a byte-order mark.
bool looks_like_xml(std::string_view bytes) {
  using namespace std::string_view_literals;
  const std::size_t first = bytes.find_first_not_of("\0 \t\r\n\xef\xbb\xbf\xfe\xff"sv);
  return first != std::string_view::npos && bytes[first] == '<';
}

struct PartFeatures {
  std::string_view active;
  bool has_cell_formula = false;
  std::string formula;
  std::size_t open_formulas = 0;

  void search(std::string_view text, const auto& markers) {
    for (const auto& [word, feature] : markers) {
      if (text.contains(word)) active = feature;
    }
  }

  void start(XmlName element, const std::vector<XmlAttribute>& attributes) {
    const std::string_view name = element.local;
    if (std::ranges::count(formula_elements, name) != 0) ++open_formulas;
    if (name == "f" && element.space.contains("spreadsheetml")) has_cell_formula = true;
    for (const auto& [word, feature] : element_markers) {
      if (name == word) active = feature;
    }
    if (name == "Default" || name == "Override") {
      search(attribute(attributes, "ContentType"), type_markers);
    } else if (name == "definedName" && attribute(attributes, "name").contains("auto_open")) {
      active = "macros";
    } else if (name == "Relationship") {
      if (attribute(attributes, "TargetMode") == "external" && !is_ordinary_hyperlink(attributes)) {
        active = "an external link";
      }
      search(attribute(attributes, "Type"), type_markers);
    }
  }

  void end(XmlName element) {
    if (std::ranges::count(formula_elements, element.local) == 0 || --open_formulas != 0) return;
    search(code_of(formula), formula_markers);
    formula.clear();
  }
};

}  // namespace

bool is_office_package(const std::vector<ZipEntry>& layout) {
  return has_part(layout, "[content_types].xml");
}

bool is_workbook(const std::vector<ZipEntry>& layout) {
  return is_office_package(layout) && has_part(layout, "xl/workbook.xml");
}

Result<> check_office_part(std::string_view name, std::string_view bytes, const Permits& permits) {
  PartFeatures features;
  features.search(to_lower_ascii(name), type_markers);
  if (looks_like_xml(bytes)) {
    TRY(read_xml(bytes,
                 {.start = [&](XmlName element,
                               const auto& attributes) { features.start(element, attributes); },
                  .end = [&](XmlName element) { features.end(element); },
                  .text =
                      [&](std::string_view text) {
                        if (features.open_formulas != 0) features.formula += text;
                      }}));
  }
  if (!features.active.empty() && !permits.active_content) {
    return fail("it has {}, which needs `permit = [active_content]`", features.active);
  }
  if (features.has_cell_formula && !permits.formulas) {
    return fail("it has a cell formula, which needs `permit = [formulas]`");
  }
  return {};
}

}  // namespace policyc
