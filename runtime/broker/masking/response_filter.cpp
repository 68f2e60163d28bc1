// A piece of the body takes one of three ways:
//
//   plain                       feed_plain → redactor → outlet
//   compressed, no secret yet   feed_coded → CompressedSearch → outlet, still compressed
//   compressed, with a secret   decode → feed_plain → redactor → outlet, now plain
//
// The second can become the third only while the head still waits, since that names the coding.
#include "runtime/broker/masking/response_filter.h"

#include <algorithm>
#include <cctype>

#include "runtime/broker/http/fields.h"

namespace policyc::broker {
namespace {

// How much of its body a head waits for.
constexpr Size waiting_limit = kibibytes(256);
// How long it waits. Also the longest pause through which a best-effort search holds anything back.
constexpr Duration wait_limit{500};

net::Fields masked(net::Fields fields, const Redactor& redactor) {
  if (redactor.is_idle()) return fields;
  for (net::Field& field : fields)
    field = {redactor.masked(field.name), redactor.masked(field.value)};
  return fields;
}

bool is_event_stream(const net::Fields& fields) {
  const auto types = net::items_of(fields, "content-type");
  return !types.empty() && types[0].starts_with("text/event-stream");
}

// The redactor keeps its copy, so it still knows a secret that the next piece completes.
std::string held_by(Redactor redactor) {
  std::string held;
  redactor.finish(held);
  return held;
}

// Such as the dots or spaces with which a server shows that it is still at work.
bool has_only_marks(std::string_view text) {
  return std::ranges::all_of(
      text, [](unsigned char byte) { return std::ispunct(byte) != 0 || std::isspace(byte) != 0; });
}

}  // namespace

net::Head head_to_forward(const net::Head& head, const Redactor& redactor) {
  return {.status = head.status,
          .phrase = redactor.masked(head.phrase),
          .fields = masked(response_fields_to_forward(head.fields), redactor),
          .content_length = head.content_length};
}

ResponseFilter::ResponseFilter(Redactor redactor, SearchMode search_mode, Outlet outlet)
    : redactor_(std::move(redactor)), search_mode_(search_mode), outlet_(std::move(outlet)) {}

Result<> ResponseFilter::start(const net::Head& head, bool has_body, Window window) {
  head_ = head_to_forward(head, redactor_);
  window_ = window;
  if (!has_body || redactor_.is_idle()) return send_head();
  // A Connection header could hide the coding from the head, but not from the job.
  if (search_mode_ == SearchMode::thorough && is_encoded(head.fields) && !is_encoded(head_.fields))
    return fail("the response's Connection header names its Content-Encoding");
  if (is_encoded(head_.fields)) TRY(start_search());
  const bool may_change = search_ || has_validators(head_.fields) || forbids_changes(head_.fields);
  if (!may_change || is_event_stream(head_.fields)) return send_head();
  due_ = net::from_now(wait_limit);
  return {};
}

Result<> ResponseFilter::start_search() {
  auto decoder = Decoder::create(head_.fields);
  if (!decoder && search_mode_ == SearchMode::thorough) return Failure(decoder.error());
  // A part decodes only if it is the file's start. The job did not choose this one's edges, or the
  // exchange would have asked for the whole.
  const bool is_part = head_.status == 206 && counts_in_bytes(head_);
  search_.emplace(decoder ? std::move(*decoder) : nullptr, redactor_,
                  is_part ? SearchMode::best_effort : search_mode_);
  return {};
}

Result<> ResponseFilter::feed(std::string_view piece) {
  TRY(count_to(window_.share_of(arrived_ += piece.size())));
  if (redactor_.is_idle()) return send_plain(piece);
  TRY(search_ ? feed_coded(piece) : decoder_ ? decode(piece) : feed_plain(piece));
  if (!is_head_sent_ || search_mode_ == SearchMode::thorough) return {};
  // A word that is still growing may be a secret, so its wait starts again. Whether it is like one
  // must not count, or a job could guess a secret letter by letter from the delays.
  if (due_ == net::never || search_ || !has_only_marks(held_by(redactor_).substr(sent_early_)))
    due_ = net::from_now(wait_limit);
  return {};
}

Result<> ResponseFilter::finish() {
  if (search_) {
    TRY(search_->finish());
    TRY(send_head());
    return send_coded(arrived_);
  }
  if (decoder_) TRY(decoder_->finish());
  if (window_.end != Window().end && arrived_ < window_.end)
    return fail("the response is shorter than its Content-Range");
  std::string rest;
  redactor_.finish(rest);
  TRY(send_settled(rest));
  return send_head();
}

Result<> ResponseFilter::release() {
  TRY(send_head());
  due_ = net::never;
  if (search_)
    return send_coded(search_mode_ == SearchMode::best_effort ? arrived_ : search_->cleared());
  if (search_mode_ == SearchMode::thorough) return {};
  const std::string held = held_by(redactor_);
  return send_plain(std::string_view(held).substr(std::exchange(sent_early_, held.size())));
}

net::Fields ResponseFilter::trailers_to_forward(const net::Fields& trailers) const {
  net::Fields fields = masked(response_trailers_to_forward(trailers), redactor_);
  if (has_masked_) remove_validators(fields);
  return fields;
}

Result<> ResponseFilter::count_to(std::uint64_t total) {
  if (total <= counted_.bytes) return {};
  TRY(outlet_.meter(counted_, {total - counted_.bytes}));
  counted_ = {total};
  return {};
}

Result<> ResponseFilter::send_head() {
  if (std::exchange(is_head_sent_, true)) return {};
  due_ = net::never;
  TRY(outlet_.head(head_));
  return search_ ? Result<>() : outlet_.body(std::exchange(waiting_, {}));
}

Result<> ResponseFilter::prepare_to_mask() {
  if (std::exchange(has_masked_, true)) return {};
  if (forbids_changes(head_.fields))
    return fail("the response holds a secret, and its `no-transform` forbids masking that");
  if (is_head_sent_ && has_validators(head_.fields))
    return fail("the response holds a secret, and masking it would make its digest or ETag false");
  remove_validators(head_.fields);
  return {};
}

Result<> ResponseFilter::feed_coded(std::string_view piece) {
  waiting_ += piece;
  TRY(search_->feed(piece));
  if (search_->has_found()) return start_decoding();
  // With the last of its bytes, the job would take the body for whole before `finish` has judged
  // it.
  if (arrived_ == head_.content_length) return {};
  if (!is_head_sent_ && waiting_.size() < waiting_limit.bytes) return {};
  TRY(send_head());
  return send_coded(search_->cleared());
}

Result<> ResponseFilter::send_coded(std::uint64_t up_to) {
  const std::uint64_t sent = arrived_ - waiting_.size();
  if (up_to <= sent) return {};
  TRY(outlet_.body(std::string_view(waiting_).substr(0, up_to - sent)));
  waiting_ = waiting_.substr(up_to - sent);
  return {};
}

Result<> ResponseFilter::start_decoding() {
  if (is_head_sent_ || counts_in_bytes(head_))
    return fail("the response holds a secret that cannot be masked within its Content-Encoding");
  TRY(prepare_to_mask());
  decoder_ = TRY(Decoder::create(head_.fields));
  search_.reset();
  net::remove_fields(head_.fields, "content-encoding");
  head_.content_length.reset();
  return decode(std::exchange(waiting_, {}));
}

Result<> ResponseFilter::decode(std::string_view piece) {
  return decoder_->feed(piece, [&](std::string_view plain) -> Result<> {
    TRY(count_to(decoded_ += plain.size()));
    return feed_plain(plain);
  });
}

Result<> ResponseFilter::feed_plain(std::string_view piece) {
  std::string clean;
  redactor_.feed(piece, clean);
  if (!redactor_.found().empty()) TRY(prepare_to_mask());
  TRY(send_settled(clean));
  return waiting_.size() < waiting_limit.bytes ? Result<>() : send_head();
}

Result<> ResponseFilter::send_settled(std::string_view clean) {
  const std::size_t repeated = std::min(sent_early_, clean.size());
  sent_early_ -= repeated;
  return send_plain(clean.substr(repeated));
}

Result<> ResponseFilter::send_plain(std::string_view clean) {
  const std::uint64_t before = std::exchange(passed_, passed_ + clean.size());
  const std::uint64_t length = window_.share_of(passed_) - window_.share_of(before);
  if (length == 0) return {};
  clean = clean.substr(std::max(window_.start, before) - before, length);
  if (is_head_sent_) return outlet_.body(clean);
  waiting_ += clean;
  return {};
}

}  // namespace policyc::broker
