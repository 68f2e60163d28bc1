// Cheap checks come first, and a file that fails one is never opened. So the bytes read are bounded
// by the contracts, whatever the job left.
#include "runtime/inspector/inspect.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "runtime/base/file.h"
#include "runtime/base/text.h"
#include "runtime/base/walk.h"
#include "runtime/inspector/content.h"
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

void reject(InspectedFile& file, std::string finding) {
  file.status = FileStatus::rejected;
  file.findings.push_back(std::move(finding));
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
    reject(file, name.error().message);
  }
  if (const Result<> kind = check_kind(entry); !kind) reject(file, kind.error().message);
  if (file.outputs.empty()) {
    reject(file, "no output declares this path");
    if (task.undeclared_outputs == UndeclaredOutputs::discard) file.status = FileStatus::discarded;
  }
  return file;
}

void reject_collisions(Files& files) {
  std::vector<std::string_view> paths;
  for (const InspectedFile& file : files) {
    if (file.status == FileStatus::passed) paths.emplace_back(file.path);
  }
  const std::map<std::string, std::string> collisions = find_collisions(paths);
  for (InspectedFile& file : files) {
    const auto rival = collisions.find(file.path);
    if (file.status != FileStatus::passed || rival == collisions.end()) continue;
    reject(file,
           fmt::format("the name collides with \"{}\" by letter case or Unicode normalisation",
                       rival->second));
  }
}

std::vector<InspectedFile*> files_of(const OutputContract& contract, Files& files) {
  std::vector<InspectedFile*> matching;
  for (InspectedFile& file : files) {
    if (std::ranges::count(file.outputs, contract.name) != 0) matching.push_back(&file);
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
    total.bytes = std::min(total.bytes + file->size.bytes, largest_quantity);
  }
  if (total <= contract.total) return {};
  return fail("found {} in all, but `total` is {}", to_string(total), to_string(contract.total));
}

void check_amounts(const OutputContract& contract, bool job_failed, InspectionReport& report) {
  const std::vector<InspectedFile*> files = files_of(contract, report.files);
  const Result<> together = check_together(contract, files, job_failed);
  if (!together) report.findings.push_back(about(contract, together.error().message));
  for (InspectedFile* file : files) {
    if (file->size > contract.size) {
      reject(*file, about(contract, fmt::format("it holds {}, but `size` is {}",
                                                to_string(file->size), to_string(contract.size))));
    } else if (!together) {
      reject(*file, about(contract, together.error().message));
    }
  }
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
      for (const std::string& finding : verdict.findings) reject(*file, about(contract, finding));
      for (const std::string& secret : verdict.secrets) {
        if (report.leaks.size() < detailed_file_limit)
          report.leaks.push_back({secret, "/out/" + file->path});
      }
      if (wanted && verdict.document) documents[contract.name] = std::move(*verdict.document);
    }
  }
  return documents;
}

bool is_clean(const InspectionReport& report) {
  return report.findings.empty() &&
         std::ranges::count(report.files, FileStatus::rejected, &InspectedFile::status) == 0;
}

}  // namespace

InspectionReport inspect_outputs(const InspectionTask& task, int folder) {
  const Result<std::vector<FolderEntry>> entries = list_tree(folder);
  if (!entries) return {.findings = {entries.error().message}};

  InspectionReport report;
  for (const FolderEntry& entry : *entries) report.files.push_back(classify(entry, task));
  reject_collisions(report.files);
  for (const OutputContract& contract : task.outputs)
    check_amounts(contract, task.job_failed, report);
  const Documents documents = check_contents(task, folder, report);

  if (task.job_failed || !is_clean(report)) return report;
  for (const Postcondition& condition : task.postconditions) {
    report.postconditions.push_back(judge_documents(condition, task.facts, documents));
  }
  return report;
}

}  // namespace policyc::inspector
