// A policy under test, with what its tests share.
#pragma once

#include <memory>

#include "compiler/analysis/query/answerer.h"
#include "compiler/driver/ceilings.h"

namespace policyc::compiler {

class TestedPolicy {
 public:
  // Checks it, and holds it against the ceilings.
  static Result<std::unique_ptr<TestedPolicy>> load(const std::string& path, FileReader reader,
                                                    const std::vector<Ceiling>& ceilings);

  TestedPolicy(std::string path, FileReader reader, LoadedPolicy loaded, bool is_named_ceiling)
      : path_(std::move(path)),
        reader_(std::move(reader)),
        loaded_(std::move(loaded)),
        is_named_ceiling_(is_named_ceiling) {}

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] const FileReader& reader() const { return reader_; }
  // It has no `policy` if the file has errors, or goes beyond a ceiling.
  [[nodiscard]] const LoadedPolicy& loaded() const { return loaded_; }
  // The rest need a policy.
  [[nodiscard]] const Policy& policy() const { return *loaded_.policy; }
  Answerer& answerer();
  // Fails for a ceiling that no job may run under.
  [[nodiscard]] Result<> check_can_run() const;
  const Result<ProvedBundle>& proved();

 private:
  std::string path_;
  FileReader reader_;
  LoadedPolicy loaded_;
  bool is_named_ceiling_;
  std::optional<Answerer> answerer_;
  std::optional<Result<ProvedBundle>> proved_;
};

}  // namespace policyc::compiler
