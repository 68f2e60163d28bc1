// Cheap checks come first, and a file that fails one is never opened. So the bytes read are bounded
// by the contracts, whatever the job left.
#include "runtime/inspector/inspect.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "runtime/base/file.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/base/walk.h"
#include "runtime/inspector/content.h"
#include "runtime/inspector/layers.h"
#include "runtime/inspector/names.h"
#include "runtime/inspector/types/types.h"
#include "runtime/rules/patterns/pattern.h"
#include "runtime/rules/postconditions/judge.h"

namespace policyc::inspector {
namespace {

// Files that fail after this many give one finding each, which keeps the report small.
constexpr std::size_t detailed_file_limit = 100;

using Files = std::vector<InspectedFile>;
using Documents = std::map<std::string, JsonDocument>;

bool belongs_to(const InspectedFile& file, const OutputContract& contract) {
  return std::ranges::count(file.outputs, contract.name) != 0;
}

void reject(InspectedFile& file, std::string finding) {
  file.status = FileStatus::rejected;
  file.findings.push_back(std::move(finding));
}

// For a fault of this file alone. Its outputs may all have asked for such a file to be held back.
void refuse(InspectedFile& file, std::string finding, const InspectionTask& task) {
  const bool was_rejected = file.status == FileStatus::rejected;
  reject(file, std::move(finding));
  const auto is_strict_about_it = [&](const OutputContract& contract) {
    return contract.invalid_files == InvalidFiles::reject && belongs_to(file, contract);
  };
  if (!was_rejected && !file.outputs.empty() &&
      std::ranges::none_of(task.outputs, is_strict_about_it)) {
    file.status = FileStatus::held;
  }
}

std::string about(const OutputContract& contract, std::string_view finding) {
  return fmt::format("output {}: {}", contract.name, finding);
}

Result<> check_kind(const FolderEntry& entry) {
  if (S_ISREG(entry.mode)) {
    if (entry.links == 1) return {};
    return fail("it is a hard link: the file has {} names", entry.links);
  }
  return fail("it is a {}, not a regular file", name_of_file_kind(entry.mode));
}

InspectedFile classify(const FolderEntry& entry, const InspectionTask& task) {
  InspectedFile file{.path = entry.path, .size = entry.size, .status = FileStatus::passed};
  const auto matches = [&](const std::string& pattern) {
    return pattern_matches(pattern, entry.path);
  };
  bool may_execute = true;
  for (const OutputContract& contract : task.outputs) {
    if (!std::ranges::any_of(contract.paths, matches)) continue;
    file.outputs.push_back(contract.name);
    if (std::ranges::count(contract.permits, Permit::executables) == 0) may_execute = false;
  }
  file.executable = may_execute && !file.outputs.empty() && S_ISREG(entry.mode) &&
                    (entry.mode & (S_IXUSR | S_IXGRP | S_IXOTH)) != 0;
  if (const Result<> name = check_output_path(entry.path); !name) {
    file.path = printable(entry.path);
    refuse(file, name.error().message, task);
  }
  if (const Result<> kind = check_kind(entry); !kind) refuse(file, kind.error().message, task);
  if (file.outputs.empty()) {
    reject(file, "no output declares this path");
    if (task.undeclared_outputs == UndeclaredOutputs::discard) file.status = FileStatus::discarded;
  }
  return file;
}

void refuse_collisions(Files& files, const InspectionTask& task) {
  std::vector<std::string_view> paths;
  for (const InspectedFile& file : files) {
    if (file.status == FileStatus::passed) paths.emplace_back(file.path);
  }
  const std::map<std::string, std::string> collisions = find_collisions(paths);
  for (InspectedFile& file : files) {
    const auto rival = collisions.find(file.path);
    if (file.status != FileStatus::passed || rival == collisions.end()) continue;
    refuse(file,
           fmt::format("the name collides with \"{}\" by letter case or Unicode normalisation",
                       rival->second),
           task);
  }
}

std::vector<InspectedFile*> files_of(const OutputContract& contract, Files& files) {
  std::vector<InspectedFile*> matching;
  for (InspectedFile& file : files) {
    if (belongs_to(file, contract)) matching.push_back(&file);
  }
  return matching;
}

Result<> check_together(const OutputContract& contract, const std::vector<InspectedFile*>& files,
                        bool job_failed) {
  const std::uint64_t least = job_failed ? 0 : contract.count.least;
  if (!CountRange{least, contract.count.most}.contains(files.size())) {
    return fail("found {} matching {}, but `count` is {}", count_of(files.size(), "file"),
                printable(join(contract.paths, " or ")), to_string(contract.count));
  }
  Size total;
  for (const InspectedFile* file : files) {
    // One that is held already will not be read.
    if (file->status == FileStatus::held) continue;
    total.bytes = std::min(total.bytes + file->size.bytes, largest_quantity);
  }
  if (total <= contract.total) return {};
  return fail("found {} in all, but `total` is {}", to_string(total), to_string(contract.total));
}

void check_sizes(const OutputContract& contract, const InspectionTask& task, Files& files) {
  // A file that is over `total` by itself must not take the others with it.
  const bool is_total_less =
      contract.invalid_files == InvalidFiles::discard && contract.total < contract.size;
  const Size limit = is_total_less ? contract.total : contract.size;
  for (InspectedFile* file : files_of(contract, files)) {
    if (file->size <= limit) continue;
    refuse(*file,
           about(contract, fmt::format("it holds {}, but `{}` is {}", to_string(file->size),
                                       is_total_less ? "total" : "size", to_string(limit))),
           task);
  }
}

void reject_together(const OutputContract& contract, std::string_view why,
                     InspectionReport& report) {
  report.findings.push_back(about(contract, why));
  for (InspectedFile* file : files_of(contract, report.files)) {
    if (file->status != FileStatus::held && file->size <= contract.size)
      reject(*file, about(contract, why));
  }
}

void check_amounts(const OutputContract& contract, bool job_failed, InspectionReport& report) {
  const Result<> together = check_together(contract, files_of(contract, report.files), job_failed);
  if (!together) reject_together(contract, together.error().message, report);
}

void check_enough_remain(const OutputContract& contract, InspectionReport& report) {
  const std::vector<InspectedFile*> files = files_of(contract, report.files);
  const auto held =
      static_cast<std::size_t>(std::ranges::count(files, FileStatus::held, &InspectedFile::status));
  // Too few in all has been reported.
  if (files.size() < contract.count.least || files.size() - held >= contract.count.least) return;
  reject_together(
      contract,
      fmt::format("{} held back, which leaves {}, but `count` is {}", count_of(held, "file"),
                  files.size() - held, to_string(contract.count)),
      report);
}

// The walk saw a regular file beneath real folders.
Result<std::string> read_output(int folder, const InspectedFile& file) {
  const Fd opened = TRY(open_at(folder, file.path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK));
  return read_all(opened.get(), file.size);
}

bool reads_output(const Term& term, const std::string& name) {
  if (term.operation == Operation::output) return term.value == Json(name);
  return std::ranges::any_of(term.operands,
                             [&](const Term& part) { return reads_output(part, name); });
}

bool is_read_by_postconditions(const InspectionTask& task, const std::string& name) {
  return std::ranges::any_of(task.postconditions, [&](const Postcondition& condition) {
    return reads_output(condition.test, name);
  });
}

ContentVerdict judge_file(int folder, const InspectedFile& file,
                          const Result<ContentRules>& rules) {
  if (!rules) return {{printable(rules.error().message)}};
  const Result<std::string> bytes = read_output(folder, file);
  if (!bytes) return {{printable(bytes.error().message)}};
  ContentVerdict verdict = check_content(file.path, *bytes, *rules);
  if (verdict.findings.empty() && !rules->permits.active_content) {
    verdict.findings = check_guessed_page(file.path, *bytes);
  }
  return verdict;
}

// Returns the documents that postconditions read.
Documents check_contents(const InspectionTask& task, int folder, InspectionReport& report) {
  Documents documents;
  std::size_t failed = 0;
  for (const OutputContract& contract : task.outputs) {
    Result<ContentRules> rules = prepare_content_rules(contract);
    if (rules) rules->prints = task.prints;
    const std::vector<InspectedFile*> files = files_of(contract, report.files);
    const bool wanted = files.size() == 1 && is_read_by_postconditions(task, contract.name);
    for (InspectedFile* file : files) {
      if (file->status != FileStatus::passed) continue;
      ContentVerdict verdict = judge_file(folder, *file, rules);
      if (!verdict.findings.empty() && ++failed > detailed_file_limit) verdict.findings.resize(1);
      for (const std::string& finding : verdict.findings)
        refuse(*file, about(contract, finding), task);
      if (!verdict.secrets.empty()) file->status = FileStatus::rejected;
      for (const std::string& secret : verdict.secrets) {
        if (report.leaks.size() < detailed_file_limit)
          report.leaks.push_back({secret, "/out/" + file->path});
      }
      if (wanted && verdict.document) documents[contract.name] = std::move(*verdict.document);
    }
  }
  // A later output may have held back what an earlier one read.
  for (const InspectedFile& file : report.files) {
    if (file.status != FileStatus::held) continue;
    for (const std::string& output : file.outputs) documents.erase(output);
  }
  return documents;
}

bool is_clean(const InspectionReport& report) {
  return report.findings.empty() &&
         std::ranges::count(report.files, FileStatus::rejected, &InspectedFile::status) == 0;
}

// Even where `count` allows no file, a job whose every file is broken has not succeeded.
void check_any_remains(InspectionReport& report) {
  const auto has = [&](FileStatus status) {
    return std::ranges::count(report.files, status, &InspectedFile::status) != 0;
  };
  if (is_clean(report) && has(FileStatus::held) && !has(FileStatus::passed))
    report.findings.emplace_back("no file passed inspection");
}

}  // namespace

InspectionReport inspect_outputs(const InspectionTask& task, int folder) {
  const Result<std::vector<FolderEntry>> entries = list_tree(folder);
  if (!entries) return {.findings = {entries.error().message}};

  InspectionReport report;
  for (const FolderEntry& entry : *entries) {
    const auto holds_it = [&](const LayerOutput& layer) {
      return is_within(entry.path, layer.path);
    };
    if (std::ranges::none_of(task.layers, holds_it)) report.files.push_back(classify(entry, task));
  }
  if (!task.job_failed) search_layers(task, *entries, folder, report);
  refuse_collisions(report.files, task);
  for (const OutputContract& contract : task.outputs) check_sizes(contract, task, report.files);
  for (const OutputContract& contract : task.outputs)
    check_amounts(contract, task.job_failed, report);
  const Documents documents = check_contents(task, folder, report);
  if (!task.job_failed) {
    for (const OutputContract& contract : task.outputs) check_enough_remain(contract, report);
    check_any_remains(report);
  }

  if (task.job_failed || !is_clean(report)) return report;
  for (const Postcondition& condition : task.postconditions) {
    report.postconditions.push_back(judge_documents(condition, task.facts, documents));
  }
  return report;
}

}  // namespace policyc::inspector
