// A JSON body takes several times its length once it is parsed. So a long one is written to disk as
// it arrives, and the long ones take turns at being in memory.
#pragma once

#include <condition_variable>
#include <mutex>
#include <string>

#include "runtime/base/file.h"
#include "runtime/gateway/store/uploads.h"

namespace policyc::gateway {

// Any thread may use it.
class BodyBudget {
 public:
  // Waits, first come first served. A body beyond the whole budget goes alone.
  void take(Size size);
  void give_back(Size size);

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  Size used_;
  std::uint64_t next_ticket_ = 0;
  std::uint64_t turn_ = 0;
};

class ReceivedBody {
 public:
  // A file in `folder` never has a name.
  ReceivedBody(BodyBudget& budget, std::string folder)
      : budget_(budget), folder_(std::move(folder)) {}
  ReceivedBody(const ReceivedBody&) = delete;
  ReceivedBody& operator=(const ReceivedBody&) = delete;
  ~ReceivedBody() { release(); }

  Result<> add(std::string_view piece);
  // From now on it is kept after it is taken.
  void keep() { is_kept_ = true; }
  // For one that is kept. It takes no turn, since it holds one piece at a time.
  BodySource rewind();
  // Once unless it is kept, on the call's own thread, which may wait here for its turn.
  Result<std::string> take_text();
  // Nothing that was made from the text is held any longer.
  void release();

 private:
  BodyBudget& budget_;
  std::string folder_;
  std::string text_;
  Fd file_;
  Size size_;
  bool has_turn_ = false;
  bool is_kept_ = false;
};

}  // namespace policyc::gateway
