#include "runtime/broker/packages/pypi.h"

#include <algorithm>
#include <array>
#include <map>

#include "runtime/base/text.h"
#include "runtime/rules/network/url_path.h"
#include "runtime/rules/packages/registry_json.h"
#include "runtime/rules/packages/requests.h"

namespace policyc::broker {
namespace {

constexpr std::string_view html_blanks = " \t\r\n\f";
constexpr auto entities = std::to_array<std::pair<char, std::string_view>>({{'&', "&amp;"},
                                                                            {'<', "&lt;"},
                                                                            {'>', "&gt;"},
                                                                            {'"', "&quot;"},
                                                                            {'\'', "&#39;"},
                                                                            {'\'', "&#x27;"},
                                                                            {'+', "&#43;"},
                                                                            {'=', "&#61;"},
                                                                            {'<', "&#60;"},
                                                                            {'>', "&#62;"}});

std::string html_escaped(std::string_view text) {
  std::string escaped;
  for (const char letter : printable(text)) {
    const auto* entity = std::ranges::find(entities, letter, [](auto& it) { return it.first; });
    escaped +=
        std::string_view("&<>\"").contains(letter) ? entity->second : std::string_view(&letter, 1);
  }
  return escaped;
}

std::string html_unescaped(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    const auto* entity =
        std::ranges::find_if(entities, [&](auto& it) { return text.starts_with(it.second); });
    plain += entity == entities.end() ? text.front() : entity->first;
    text.remove_prefix(entity == entities.end() ? 1 : entity->second.size());
  }
  return plain;
}

std::string_view take_up_to(std::string_view& text, std::size_t end) {
  const std::string_view taken = text.substr(0, end);
  text.remove_prefix(taken.size());
  return taken;
}

// `text` follows a tag's name, and is left at its end.
std::map<std::string, std::string> take_attributes(std::string_view& text) {
  std::map<std::string, std::string> attributes;
  while (true) {
    take_up_to(text, text.find_first_not_of(" \t\r\n\f/"));
    if (text.empty() || text.starts_with('>')) return attributes;
    const std::string name =
        to_lower_ascii(take_up_to(text, text.find_first_of(" \t\r\n\f/>=", 1)));
    take_up_to(text, text.find_first_not_of(html_blanks));
    std::string_view value;
    if (text.starts_with('=')) {
      take_up_to(text, text.find_first_not_of(html_blanks, 1));
      if (text.starts_with('"') || text.starts_with('\'')) {
        const char quote = take_up_to(text, 1).front();
        value = take_up_to(text, text.find(quote));
        take_up_to(text, 1);
      } else {
        value = take_up_to(text, text.find_first_of(" \t\r\n\f>"));
      }
    }
    attributes.try_emplace(name, html_unescaped(value));
  }
}

class ProjectPage {
 public:
  ProjectPage(const Url& page, const std::string& name) : page_(page), name_(name) {}

  Result<> read_json(std::string_view text) {
    const JsonDocument document = TRY(JsonDocument::parse(text));
    const JsonView files = member_of(document.root(), "files");
    if (!files.is_array()) return fail("it lists no files");
    for (const JsonView file : files.parts()) {
      Release release{.published = parse_published_time(text_of(file, "upload-time")),
                      .requires_python = std::string(text_of(file, "requires-python"))};
      if (const JsonView yanked = member_of(file, "yanked"); yanked.is_true() || yanked.is_string())
        release.yanked = text_of(file, "yanked");
      add(std::move(release), text_of(file, "url"), to_string(member_of(file, "hashes")));
    }
    return {};
  }

  void read_html(std::string_view text) {
    while (take_up_to(text, text.find('<')), !text.empty()) {
      if (text.starts_with("<!--")) {
        take_up_to(text, text.find("-->"));
        continue;
      }
      if (to_lower_ascii(take_up_to(text, text.find_first_of(" \t\r\n\f<>", 1))) != "<a") continue;
      auto attributes = take_attributes(text);
      Release release{.published = parse_published_time(attributes["data-upload-time"]),
                      .requires_python = attributes["data-requires-python"]};
      if (attributes.contains("data-yanked")) release.yanked = attributes["data-yanked"];
      std::string_view fragment = attributes["href"];
      const std::string_view link = take_up_to(fragment, fragment.find('#'));
      add(std::move(release), link, fragment);
    }
  }

  std::vector<Release> releases;

 private:
  // Whatever is not a wheel or a source archive of this very project is left out.
  void add(Release release, std::string_view link, std::string_view digests) {
    const auto url = resolve_location(page_, link);
    const auto package = url ? python_file_at(url->path) : std::nullopt;
    if (!package || package->name != name_) return;
    release.version = package->version;
    release.url = to_string(*url);
    release.is_source = !is_wheel(percent_decoded(url->path));
    // Hashes in requirements are nearly always SHA-256, and pip compares them with the link's.
    for (Checksum& checksum : checksums_in(digests)) {
      if (!release.checksum || checksum.algorithm == "sha256")
        release.checksum = std::move(checksum);
    }
    releases.push_back(std::move(release));
  }

  const Url& page_;
  const std::string& name_;
};

std::string link_to(const Release& release, const std::optional<std::string>& yanked) {
  std::string link = "<a href=\"" + html_escaped(release.url);
  if (release.checksum) {
    link += '#' + release.checksum->algorithm + '=';
    for (const char byte : release.checksum->bytes)
      link += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  }
  link += '"';
  if (!release.requires_python.empty())
    link += fmt::format(" data-requires-python=\"{}\"", html_escaped(release.requires_python));
  if (yanked) link += fmt::format(" data-yanked=\"{}\"", html_escaped(*yanked));
  const std::string path = release.url.substr(0, release.url.find('?'));
  return fmt::format("{}>{}</a>\n", link,
                     html_escaped(percent_decoded(path.substr(path.rfind('/') + 1))));
}

std::string page_for_job(const std::vector<Release>& releases, const Objection& objection) {
  std::vector<std::optional<std::string>> reasons;
  reasons.reserve(releases.size());
  for (const Release& release : releases) reasons.push_back(objection(release));
  // With nothing to choose instead, pip had better ask for a file and hear the reason.
  if (std::ranges::all_of(reasons, [](auto& reason) { return reason.has_value(); }))
    std::ranges::fill(reasons, std::nullopt);
  std::string page = "<!DOCTYPE html>\n";
  for (std::size_t index = 0; index < releases.size(); ++index)
    page += link_to(releases[index], reasons[index] ? reasons[index] : releases[index].yanked);
  return page;
}

}  // namespace

Result<Metadata> read_python_metadata(std::string_view text, const Url& page,
                                      const std::string& name, const Objection& objection) {
  ProjectPage project(page, name);
  if (trim(text).starts_with('{')) {
    TRY(project.read_json(text));
  } else {
    project.read_html(text);
  }
  std::string for_job = objection ? page_for_job(project.releases, objection) : "";
  return Metadata{std::move(project.releases), std::move(for_job)};
}

}  // namespace policyc::broker
