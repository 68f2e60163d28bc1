// Undoes a response's Content-Encoding, so that secrets can be found in it.
#pragma once

#include <functional>
#include <memory>

#include "runtime/base/result.h"
#include "runtime/net/head.h"

namespace policyc::broker {

using Sink = std::function<Result<>(std::string_view)>;

// Does Content-Encoding name anything that changes bytes? Servers also put character sets and other
// labels there.
bool is_encoded(const net::Fields& fields);

class Decoder {
 public:
  // Null if the fields name no coding. Knows gzip, deflate, br and zstd, one at a time.
  static Result<std::unique_ptr<Decoder>> create(const net::Fields& fields);
  virtual ~Decoder() = default;

  // Gives `sink` small pieces, however far `input` expands, and stops when that fails.
  Result<> feed(std::string_view input, const Sink& sink);
  // Fails if the input stopped short.
  [[nodiscard]] Result<> finish() const;
  // At most so many of the last bytes that were fed hold text that `sink` has not seen yet.
  [[nodiscard]] std::size_t backlog() const { return is_at_end_ ? 0 : block_size(); }
  // Can it come to take megabytes of memory?
  [[nodiscard]] virtual bool has_large_window() const { return true; }

 protected:
  struct Step {
    std::size_t consumed = 0;
    std::size_t produced = 0;
    bool is_at_end = false;
  };
  // Nothing if the input is damaged.
  virtual std::optional<Step> step(std::string_view input, char* output, std::size_t capacity) = 0;
  // Of a coding that is decoded only in whole blocks.
  [[nodiscard]] virtual std::size_t block_size() const { return 0; }

 private:
  bool is_at_end_ = true;
};

// What to ask a server for in place of the client's Accept-Encoding: those of its codings that take
// little memory to undo. A window of br or zstd takes megabytes for each response.
std::string narrowed_accept_encoding(const net::Fields& request);

}  // namespace policyc::broker
