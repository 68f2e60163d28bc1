#include "runtime/staging/hashed_copy.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <memory>
#include <mutex>

#include "runtime/base/file.h"
#include "runtime/base/hasher.h"
#include "runtime/base/progress.h"

namespace policyc::staging {
namespace {

constexpr Size worth_a_thread = mebibytes(4);

// A ring of chunks, which one thread fills and hashes and the other writes.
class Relay {
 public:
  explicit Relay(int copy) : copy_(copy) {}

  // Ends early if writing fails.
  Result<Digest> fill_from(int source, Size size) {
    Hasher hasher;
    for (std::uint64_t left = size.bytes; left > 0 && wait_for_room();) {
      Chunk& chunk = (*ring_)[filled_ % ring_->size()];
      chunk.size = TRY(read_some(source, chunk.bytes.data(), std::min(chunk.bytes.size(), left)));
      if (chunk.size == 0) break;
      announce([&] { ++filled_; });
      hasher.add({chunk.bytes.data(), chunk.size});
      note_progress({chunk.size});
      left -= chunk.size;
    }
    return hasher.finish();
  }

  void close() {
    announce([&] { is_closed_ = true; });
  }

  void drain() {
    while (outcome_ && wait_for_chunk()) {
      const Chunk& chunk = (*ring_)[written_ % ring_->size()];
      Result<> result = write_all(copy_, {chunk.bytes.data(), chunk.size});
      announce([&] {
        outcome_ = std::move(result);
        ++written_;
      });
    }
  }

  [[nodiscard]] const Result<>& outcome() const { return outcome_; }

 private:
  struct Chunk {
    std::array<char, std::size_t{256} << 10> bytes;
    std::size_t size;
  };
  using Ring = std::array<Chunk, 8>;

  bool wait_for_room() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return filled_ - written_ < ring_->size() || !outcome_; });
    return outcome_.has_value();
  }

  bool wait_for_chunk() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return written_ < filled_ || is_closed_; });
    return written_ < filled_;
  }

  void announce(const auto& change) {
    {
      const std::scoped_lock lock(mutex_);
      change();
    }
    changed_.notify_one();
  }

  int copy_;
  std::unique_ptr<Ring> ring_ = std::make_unique_for_overwrite<Ring>();
  std::mutex mutex_;
  std::condition_variable changed_;
  std::size_t filled_ = 0;
  std::size_t written_ = 0;
  bool is_closed_ = false;
  Result<> outcome_;
};

Result<Digest> copy_alone(int source, Size size, int copy) {
  return TRY(measure_file(source, size, copy)).digest;
}

}  // namespace

Result<Digest> copy_and_hash(int source, Size size, int copy) {
  if (size < worth_a_thread) return copy_alone(source, size, copy);
  Relay relay(copy);
  const auto drain = [](void* given) -> void* {
    static_cast<Relay*>(given)->drain();
    return nullptr;
  };
  pthread_t writer{};
  if (pthread_create(&writer, nullptr, drain, &relay) != 0) return copy_alone(source, size, copy);
  Result<Digest> digest = relay.fill_from(source, size);
  relay.close();
  pthread_join(writer, nullptr);
  TRY(relay.outcome());
  return digest;
}

}  // namespace policyc::staging
