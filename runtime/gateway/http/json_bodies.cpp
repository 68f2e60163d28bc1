#include "runtime/gateway/http/json_bodies.h"

#include <fcntl.h>
#include <unistd.h>
#include <utility>

namespace policyc::gateway {
namespace {

constexpr Size longest_unspooled_body = kibibytes(128);
constexpr Size body_budget = mebibytes(12);

}  // namespace

void BodyBudget::take(Size size) {
  std::unique_lock lock(mutex_);
  const std::uint64_t ticket = next_ticket_++;
  changed_.wait(lock, [&] {
    return turn_ == ticket && (used_.bytes == 0 || used_.bytes + size.bytes <= body_budget.bytes);
  });
  used_.bytes += size.bytes;
  ++turn_;
  changed_.notify_all();
}

void BodyBudget::give_back(Size size) {
  const std::scoped_lock lock(mutex_);
  used_.bytes -= size.bytes;
  changed_.notify_all();
}

Result<> ReceivedBody::add(std::string_view piece) {
  size_.bytes += piece.size();
  text_ += piece;
  if (text_.size() <= longest_unspooled_body.bytes) return {};
  if (!file_) file_ = TRY(open_file(folder_, O_TMPFILE | O_RDWR, 0600));
  TRY(write_all(file_.get(), text_));
  text_.clear();
  return {};
}

Result<std::string> ReceivedBody::take_text() {
  if (!file_) return is_kept_ ? text_ : std::exchange(text_, {});
  TRY(write_all(file_.get(), std::exchange(text_, {})));
  if (!std::exchange(has_turn_, true)) budget_.take(size_);
  lseek(file_.get(), 0, SEEK_SET);
  Result<std::string> text = read_all(file_.get(), size_);
  if (!is_kept_) file_.reset();
  return text;
}

BodySource ReceivedBody::rewind() {
  release();
  return [this, offset = off_t{0}, piece = std::string(),
          has_ended = false]() mutable -> Result<std::string_view> {
    piece.resize(file_ ? longest_unspooled_body.bytes : 0);
    const ssize_t got = file_ ? pread(file_.get(), piece.data(), piece.size(), offset) : 0;
    if (got < 0) return fail_errno("cannot read the request's body again");
    offset += got;
    if (got > 0) return std::string_view(piece).substr(0, static_cast<std::size_t>(got));
    return std::exchange(has_ended, true) ? std::string_view() : text_;
  };
}

void ReceivedBody::release() {
  if (std::exchange(has_turn_, false)) budget_.give_back(size_);
}

}  // namespace policyc::gateway
