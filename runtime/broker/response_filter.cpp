#include "runtime/broker/response_filter.h"

#include "runtime/broker/http/forwarding.h"

namespace policyc {

Result<ResponseFilter> ResponseFilter::create(const Head& head, bool has_body,
                                              const Redactor& redactor) {
  ResponseFilter filter;
  filter.redactor_ = redactor;
  filter.head_ = {.status = head.status,
                  .phrase = redactor.masked(head.phrase),
                  .fields = response_fields_to_forward(head.fields),
                  .content_length = head.content_length};
  if (redactor.is_idle()) return filter;
  for (Field& field : filter.head_.fields)
    field = {redactor.masked(field.name), redactor.masked(field.value)};
  if (has_body) filter.decoder_ = TRY(Decoder::create(head.fields));
  if (filter.decoder_) {
    remove_fields(filter.head_.fields, "content-encoding");
    filter.head_.content_length.reset();
  }
  return filter;
}

Result<> ResponseFilter::feed(std::string_view piece, const Meter& meter, const Sink& sink) {
  TRY(count_to(arrived_ += piece.size(), meter));
  if (!decoder_) return pass(piece, sink);
  return decoder_->feed(piece, [&](std::string_view plain) -> Result<> {
    TRY(count_to(decoded_ += plain.size(), meter));
    return pass(plain, sink);
  });
}

Result<> ResponseFilter::finish(const Sink& sink) {
  if (decoder_) TRY(decoder_->finish());
  std::string rest;
  redactor_.finish(rest);
  return sink(rest);
}

Result<> ResponseFilter::count_to(std::uint64_t total, const Meter& meter) {
  if (total <= counted_.bytes) return {};
  TRY(meter(counted_, {total - counted_.bytes}));
  counted_ = {total};
  return {};
}

Result<> ResponseFilter::pass(std::string_view plain, const Sink& sink) {
  if (redactor_.is_idle()) return sink(plain);
  std::string clean;
  redactor_.feed(plain, clean);
  return sink(clean);
}

}  // namespace policyc
