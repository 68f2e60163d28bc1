// Which packages a job had: as a bill of materials, and as a search of the log.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "runtime/format/receipt.h"
#include "runtime/home/home.h"
#include "runtime/rules/packages/names.h"

namespace policyc::evidence {

// CycloneDX 1.6. `packages` are the receipt's own, and those of the layers that it used.
Json bill_of_materials(const Receipt& receipt, const std::vector<PackageRecord>& packages);

// It is shown the receipts of the log in their order, since a layer is made before it is used.
class PackageSearch {
 public:
  // Starts with the receipts that the store of layers keeps.
  static Result<PackageSearch> start(const Home& home, PackageId wanted);

  // The purls that the job downloaded or mounted.
  std::set<std::string> look_at(const Receipt& receipt);

  // The makers of layers whose receipts are no longer in the log, unless `look_at` has seen them.
  [[nodiscard]] const std::map<std::string, Receipt>& unseen_makers() const { return makers_; }

 private:
  explicit PackageSearch(PackageId wanted) : wanted_(std::move(wanted)) {}

  PackageId wanted_;
  std::map<Digest, std::set<std::string>> layers_;
  std::map<std::string, Receipt> makers_;  // by attempt
};

}  // namespace policyc::evidence
