#include "runtime/inspector/types/xml_reader.h"

#include <expat.h>

#include <memory>

#include "runtime/inspector/types/scanning.h"

namespace policyc::inspector {
namespace {

constexpr char namespace_separator = '\n';
constexpr std::size_t max_xml_bytes = std::size_t{512} << 20;
// Expat copies a namespace's name for each attribute in it.
constexpr std::size_t max_namespace_bytes = 512;
constexpr std::string_view undefined_entity = "it uses an entity that XML does not define";

struct Reader {
  XML_Parser parser;
  const XmlEvents& events;
  std::size_t depth = 0;
  bool has_doctype = false;
  std::string refusal;
  std::string spelling;
  std::vector<XmlAttribute> attributes;
};

Reader& reader_of(void* data) { return *static_cast<Reader*>(data); }

void refuse(void* data, std::string_view why) {
  reader_of(data).refusal = why;
  XML_StopParser(reader_of(data).parser, XML_FALSE);
}

XmlName split_name(std::string_view name) {
  const std::size_t at = name.rfind(namespace_separator);
  if (at == std::string_view::npos) return {{}, name};
  return {name.substr(0, at), name.substr(at + 1)};
}

// After a DOCTYPE, expat drops an unknown entity from an attribute in silence, whereas a browser
// may know it: `javascript&colon;`.
bool tag_has_unknown_entity(Reader& reader) {
  reader.spelling.clear();
  XML_SetDefaultHandlerExpand(reader.parser, [](void* data, const char* text, int length) {
    reader_of(data).spelling.append(text, static_cast<std::size_t>(length));
  });
  XML_DefaultCurrent(reader.parser);
  XML_SetDefaultHandlerExpand(reader.parser, nullptr);
  std::string_view tag = reader.spelling;
  for (take_until(tag, "&"); skip(tag, "&"); take_until(tag, "&")) {
    if (!skip(tag, "#") && !is_among(take_until(tag, ";"), "amp lt gt quot apos")) return true;
  }
  return false;
}

void on_start(void* data, const char* name, const char** attributes) {
  Reader& reader = reader_of(data);
  if (++reader.depth > max_xml_depth) {
    return refuse(data, fmt::format("it is nested more than {} deep", max_xml_depth));
  }
  if (reader.has_doctype && tag_has_unknown_entity(reader)) return refuse(data, undefined_entity);
  if (!reader.events.start) return;
  reader.attributes.clear();
  for (; *attributes != nullptr; attributes += 2) {
    reader.attributes.push_back({split_name(attributes[0]), attributes[1]});
  }
  reader.events.start(split_name(name), reader.attributes);
}

void on_end(void* data, const char* name) {
  Reader& reader = reader_of(data);
  --reader.depth;
  if (reader.events.end && reader.refusal.empty()) reader.events.end(split_name(name));
}

void on_text(void* data, const char* text, int length) {
  if (const auto& event = reader_of(data).events.text) {
    event({text, static_cast<std::size_t>(length)});
  }
}

void on_instruction(void* data, const char* target, const char* text) {
  if (const auto& event = reader_of(data).events.instruction) event(target, text);
}

void on_doctype(void* data, const char* /*name*/, const char* system_id, const char* /*public_id*/,
                int /*has_subset*/) {
  Reader& reader = reader_of(data);
  reader.has_doctype = true;
  if (system_id != nullptr && reader.events.external_doctype) {
    reader.events.external_doctype(system_id);
  }
}

void on_namespace(void* data, const char* /*prefix*/, const char* name) {
  if (name != nullptr && std::string_view(name).size() > max_namespace_bytes) {
    refuse(data, fmt::format("a namespace's name is over {} bytes", max_namespace_bytes));
  }
}

void set_handlers(XML_Parser parser) {
  XML_SetElementHandler(parser, on_start, on_end);
  XML_SetCharacterDataHandler(parser, on_text);
  XML_SetProcessingInstructionHandler(parser, on_instruction);
  XML_SetStartDoctypeDeclHandler(parser, on_doctype);
  XML_SetStartNamespaceDeclHandler(parser, on_namespace);
  XML_SetEntityDeclHandler(parser,
                           [](void* data, auto...) { refuse(data, "it declares an entity"); });
  XML_SetAttlistDeclHandler(
      parser, [](void* data, auto...) { refuse(data, "it declares an attribute list"); });
  XML_SetSkippedEntityHandler(parser, [](void* data, auto...) { refuse(data, undefined_entity); });
  // Otherwise an unknown parameter entity would hide the declarations after it. Nothing is fetched,
  // since no handler for external entities is set.
  XML_SetParamEntityParsing(parser, XML_PARAM_ENTITY_PARSING_ALWAYS);
}

}  // namespace

Result<> read_xml(std::string_view bytes, const XmlEvents& events) {
  if (bytes.size() > max_xml_bytes) return fail("it is over {} MiB", max_xml_bytes >> 20);
  const std::unique_ptr<XML_ParserStruct, decltype(&XML_ParserFree)> parser(
      XML_ParserCreateNS(nullptr, namespace_separator), XML_ParserFree);
  if (!parser) return fail("there is no memory to read it");
  Reader reader{parser.get(), events};
  XML_SetUserData(parser.get(), &reader);
  set_handlers(parser.get());
  // In one piece, because expat reads a token again from its start for each piece that it spans.
  const XML_Status status =
      XML_Parse(parser.get(), bytes.data(), static_cast<int>(bytes.size()), XML_TRUE);
  if (status == XML_STATUS_OK && reader.refusal.empty()) return {};
  if (reader.refusal.empty()) reader.refusal = XML_ErrorString(XML_GetErrorCode(parser.get()));
  return fail("line {}: {}", XML_GetCurrentLineNumber(parser.get()), reader.refusal);
}

}  // namespace policyc::inspector
