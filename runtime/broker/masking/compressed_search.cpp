// The compressed bytes may go to the job only when all that they decode to is known to be harmless.
// After each slice, a mark notes how much has been fed and how much has been decoded. A mark is
// cleared once the redactor has let go of all the text before it:
//
//   fed 100 → "one two "    the redactor holds nothing        cleared() is 100
//   fed 120 → "S3C"         it may be the start of a secret   cleared() is still 100
#include "runtime/broker/masking/compressed_search.h"

#include "runtime/net/event_loop.h"

namespace policyc::broker {
namespace {

constexpr std::size_t slice_size = 16UL * 1024;
constexpr Size uncleared_limit = kibibytes(512);
constexpr Size decoded_in_a_turn = mebibytes(1);

// A body may expand to the first, and by one of the factors. gzip cannot reach the larger.
constexpr Size free_expansion = mebibytes(16);
constexpr std::uint64_t thorough_factor = 1100;
constexpr std::uint64_t best_effort_factor = 20;
// A host that is given no secret may send br or zstd on every connection, and the decoder's memory
// grows with what it has decoded.
constexpr Size best_effort_window = kibibytes(512);

}  // namespace

CompressedSearch::CompressedSearch(std::unique_ptr<Decoder> decoder, const Redactor& redactor,
                                   SearchMode search_mode)
    : decoder_(std::move(decoder)),
      search_mode_(search_mode),
      outside_(redactor),
      inside_(redactor) {}

Result<> CompressedSearch::feed(std::string_view coded) {
  while (!coded.empty() && !has_found()) {
    const std::string_view slice = coded.substr(0, slice_size);
    coded.remove_prefix(slice.size());
    fed_ += slice.size();
    // A file's name in gzip's header, for one, is not part of what is decoded.
    std::string unused;
    outside_.feed(slice, unused);
    if (!decoder_) continue;
    if (auto looked = look_inside(slice); !looked) {
      if (search_mode_ == SearchMode::thorough) return looked;
      decoder_.reset();
    }
  }
  return {};
}

Result<> CompressedSearch::look_inside(std::string_view coded) {
  TRY(decoder_->feed(coded, [&](std::string_view plain) -> Result<> {
    if (decoded_ % decoded_in_a_turn.bytes + plain.size() >= decoded_in_a_turn.bytes)
      net::give_way();
    decoded_ += plain.size();
    if (decoded_ > decoding_allowance())
      return fail("the response expands too far to be searched for secrets");
    std::string clean;
    inside_.feed(plain, clean);
    settled_ += clean.size();
    return {};
  }));
  if (!marks_.empty() && marks_.back().decoded == decoded_) marks_.pop_back();
  marks_.push_back({fed_ - std::min<std::uint64_t>(fed_, decoder_->backlog()), decoded_});
  for (; !marks_.empty() && marks_.front().decoded <= settled_; marks_.pop_front())
    cleared_ = std::max(cleared_, marks_.front().coded);
  if (fed_ - cleared_ > uncleared_limit.bytes)
    return fail("{} of the response decode to less than a word", to_string(uncleared_limit));
  return {};
}

std::uint64_t CompressedSearch::decoding_allowance() const {
  if (search_mode_ == SearchMode::thorough) return free_expansion.bytes + thorough_factor * fed_;
  if (decoder_->has_large_window()) return best_effort_window.bytes;
  return free_expansion.bytes + best_effort_factor * fed_;
}

Result<> CompressedSearch::finish() {
  if (decoder_ && search_mode_ == SearchMode::thorough) TRY(decoder_->finish());
  decoder_.reset();
  return {};
}

bool CompressedSearch::has_found() const {
  return !outside_.found().empty() || !inside_.found().empty();
}

}  // namespace policyc::broker
