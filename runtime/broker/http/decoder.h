// Undoes a response's Content-Encoding, so that secrets can be found in it.
#pragma once

#include <functional>
#include <memory>

#include "runtime/http/head.h"
#include "runtime/support/result.h"

namespace policyc {

using Sink = std::function<Result<>(std::string_view)>;

class Decoder {
 public:
  // Null if the fields name no coding. Knows gzip, deflate, br and zstd, one at a time.
  static Result<std::unique_ptr<Decoder>> create(const Fields& fields);
  virtual ~Decoder() = default;

  // Gives `sink` small pieces, however far `input` expands, and stops when that fails.
  Result<> feed(std::string_view input, const Sink& sink);
  // Fails if the input stopped short.
  [[nodiscard]] Result<> finish() const;

 protected:
  struct Step {
    std::size_t consumed = 0;
    std::size_t produced = 0;
    bool is_at_end = false;
  };
  // Nothing if the input is damaged.
  virtual std::optional<Step> step(std::string_view input, char* output, std::size_t capacity) = 0;

 private:
  bool is_at_end_ = true;
};

// What to ask a server for in place of the client's Accept-Encoding: those of its codings that take
// little memory to undo. A window of br or zstd takes megabytes for each response.
std::string narrowed_accept_encoding(const Fields& request);

}  // namespace policyc
