#include "runtime/gateway/core/step_report.h"

#include <algorithm>

#include <sys/stat.h>
#include "runtime/base/base64.h"
#include "runtime/base/text.h"
#include "runtime/format/session_fields.h"
#include "runtime/gateway/core/job_report.h"

namespace policyc::gateway {
namespace {

constexpr std::string_view png_signature = "\x89PNG\r\n\x1a\n";
constexpr std::size_t longest_character = 4;

void add_cut(Json::Object& parent, const std::string& name, std::string_view text, Size limit) {
  add_ends(parent, name, text.size(), limit, [&](std::uint64_t offset, std::uint64_t length) {
    return std::string(text.substr(offset, length));
  });
}

// A range may end inside a character, which the next read then starts with.
void add_file(Json::Object& report, Json::Object& untrusted, steps::StepAnswer& answer,
              std::uint64_t offset) {
  std::string& content = answer.output;
  const bool has_more = answer.file_size > offset + content.size();
  const auto invalid = find_invalid_utf8(content);
  if (has_more && invalid > 0U && content.size() - *invalid < longest_character)
    content.resize(*invalid);
  if (answer.file_size) report["size_bytes"] = std::min(*answer.file_size, largest_quantity);
  if (has_more) report["next_offset"] = offset + content.size();
  add_content(untrusted, std::move(content));
}

Json entries_in(std::string_view listing) {
  Json::Array entries;
  std::vector<std::string_view> lines = split(listing, '\0');
  lines.pop_back();
  for (const std::string_view line : lines) {
    const auto words = split(line, ' ');
    if (words.size() < 3) continue;
    entries.emplace_back(Json::Object{
        {"kind", printable(words[0])},
        {"size_bytes", std::min(parse_unsigned(words[1]).value_or(0), largest_quantity)},
        {"name", printable(line.substr(words[0].size() + words[1].size() + 2))}});
  }
  return entries;
}

std::string_view kind_of_mode(mode_t mode) {
  if (S_ISREG(mode)) return "file";
  if (S_ISDIR(mode)) return "folder";
  return S_ISLNK(mode) ? "link" : "other";
}

Json report_statuses(std::string_view output) {
  Json::Array entries;
  for (const FileStatusEntry& it : statuses_in(output)) {
    Json::Object entry{{"path", printable(it.path)},
                       {"kind", kind_of_mode(it.mode)},
                       {"size_bytes", it.size},
                       {"mode", it.mode & ALLPERMS},
                       {"modified", to_string(it.modified)}};
    if (S_ISLNK(it.mode)) entry["link_target"] = printable(it.link_target);
    entries.emplace_back(std::move(entry));
  }
  return entries;
}

Json results_of(const GatewayConfig& config, const std::vector<steps::CellResult>& results) {
  Json::Array reported;
  Size room = config.largest_result;
  for (const auto& [part, bytes] : results) {
    std::string type = part == "value" ? "text" : part;
    if (part == "figure") type = "png";
    Json::Object result{{"type", type}};
    if (type != "png") {
      add_cut(result, "text", bytes, config.largest_log);
    } else if (!bytes.starts_with(png_signature)) {
      result["omitted"] = "it is no PNG";
    } else if (bytes.size() > room.bytes) {
      result["omitted"] = "it does not fit in `largest_result_bytes`";
    } else {
      result["base64"] = encode_base64(bytes);
      room.bytes -= bytes.size();
    }
    reported.emplace_back(std::move(result));
  }
  return reported;
}

}  // namespace

std::vector<FileStatusEntry> statuses_in(std::string_view output) {
  constexpr std::uint64_t last_second_of_9999 = 253'402'300'799;
  std::vector<FileStatusEntry> entries;
  const std::vector<std::string_view> parts = split(output, '\0');
  for (std::size_t first = 0; first + 3 < parts.size(); first += 3) {
    const auto words = split(parts[first], ' ');
    const auto number = [&](std::size_t index, std::uint64_t most) {
      return std::min(index < words.size() ? parse_unsigned(words[index]).value_or(0) : 0, most);
    };
    const Duration modified((number(2, last_second_of_9999) * 1000) +
                            (number(3, 999'999'999) / 1'000'000));
    entries.push_back({std::string(parts[first + 1]), std::string(parts[first + 2]),
                       static_cast<mode_t>(number(0, UINT16_MAX)), number(1, largest_quantity),
                       Timestamp(modified)});
  }
  return entries;
}

Json::Object report_step(const GatewayConfig& config, steps::StepAnswer answer,
                         std::uint64_t offset) {
  const StepRecord& step = answer.record;
  Json::Object report{{"step", step.number},
                      {"state", step.end == StepEnd::unfinished ? "running" : name_in(step.end)},
                      {"denials", encode(step.denials)},
                      {"limit_events", encode(step.limit_events)}};
  if (step.exit_code) report["exit_code"] = *step.exit_code;
  if (step.signal) report["signal"] = *step.signal;
  if (!answer.note.empty()) report["note"] = answer.note;
  if (answer.dropped > 0) report["dropped_bytes"] = answer.dropped;
  Json::Object untrusted{{"notice", untrusted_notice}};
  if (step.kind == StepKind::command || step.kind == StepKind::cell) {
    add_cut(untrusted, "stdout", answer.output, config.largest_log);
    add_cut(untrusted, "stderr", answer.errors, config.largest_log);
    if (step.kind == StepKind::cell) untrusted["results"] = results_of(config, answer.results);
    if (!answer.exception.empty())
      add_cut(untrusted, "error", answer.exception, config.largest_log);
  } else if (step.end == StepEnd::failed) {
    add_cut(untrusted, "error", trim(answer.errors), config.largest_log);
  } else if (step.kind == StepKind::watch) {
    add_cut(untrusted, "stdout", answer.output, config.largest_result);
  } else if (step.kind == StepKind::stat || step.kind == StepKind::make_folder ||
             step.kind == StepKind::move) {
    untrusted["entries"] = report_statuses(answer.output);
  } else if (step.kind == StepKind::list) {
    untrusted["entries"] = entries_in(answer.output);
  } else if (step.kind == StepKind::read || step.kind == StepKind::port) {
    add_file(report, untrusted, answer, offset);
  }
  report["untrusted"] = std::move(untrusted);
  return report;
}

}  // namespace policyc::gateway
