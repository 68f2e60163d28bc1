// Many streams over the one serial port between the host and a guest. Both ends use this class.
//
// A frame is a kind, a number and some bytes. A lane joins a descriptor on one side to one on the
// other. Its sender may have only so many bytes under way, and gets credit as they are written
// out. So a stream that nobody reads holds up no other, and neither side's memory can be filled.
#pragma once

#include <poll.h>

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <span>
#include <string>

#include "runtime/base/file.h"

namespace policyc::sandbox {

// NOLINTNEXTLINE(performance-enum-size): any number that a hostile sender makes up must fit
enum class TunnelFrame : std::uint32_t {
  // Of the lane that the number names.
  data,
  end,
  reset,
  credit,
  // From the guest.
  booted,   // it waits for `setup`, and its snapshot may be taken
  started,  // the job runs, so its standard input is there to be read
  connect,  // opens the lane of that number; the bytes are a listener's index
  // From the host.
  setup,
  // Asked by the guest, and answered by the host.
  clock,
  file,  // a FUSE message
};

// The first three are the job's streams, by their descriptors' numbers.
inline constexpr std::uint32_t call_lane = 3;
inline constexpr std::uint32_t control_lane = 4;
inline constexpr std::uint32_t first_connection_lane = 5;
inline constexpr std::size_t lane_limit = 1024;

inline constexpr std::size_t file_transfer_limit = 128UL << 10;
inline constexpr std::size_t file_message_limit = file_transfer_limit + 8192;

enum class LaneKind : std::uint8_t {
  source,   // a pipe or file that is only read
  sink,     // a pipe that is only written
  stream,   // a socket
  packets,  // a socket whose messages stay whole
  replies,  // the same, but its owner does the reading, and calls `send_data`
};

struct LaneEnd {
  Fd file;
  LaneKind kind = LaneKind::stream;
  std::string peer{};  // a socket address, if `file` is not connected
};

class Tunnel {
 public:
  // For each frame that is not of a lane.
  using Handler = std::function<Result<>(TunnelFrame, std::uint32_t number, std::string_view)>;
  struct Terms {
    std::size_t frame_limit;  // for one that arrives
    // Nothing is taken while this much waits to be sent. Only one side may have such a bound, or
    // the two could wait for each other.
    std::size_t backlog_limit;
  };

  Tunnel(Fd link, Terms terms, Handler handler);

  void send(TunnelFrame kind, std::uint32_t number = 0, std::string_view bytes = "");
  Result<> attach(std::uint32_t lane, LaneEnd end);
  void reset(std::uint32_t lane);
  // Tells the other side nothing. It is for a child process.
  void close_lanes() { lanes_.clear(); }
  [[nodiscard]] bool has(std::uint32_t lane) const { return lanes_.contains(lane); }
  [[nodiscard]] bool has_room(std::uint32_t lane) const;
  void send_data(std::uint32_t lane, std::string_view bytes);
  void send_end(std::uint32_t lane);
  // Has the other side written out all that will ever be sent on it?
  [[nodiscard]] bool is_delivered(std::uint32_t lane) const;
  // Has this side written out all that will ever come?
  [[nodiscard]] bool is_drained(std::uint32_t lane) const;

  // Waits until the link, a lane or one of `others` is ready, and moves what it can. Fails with
  // system_code EPIPE at the link's end.
  Result<> turn(std::span<pollfd> others, int timeout_ms);

 private:
  struct Lane {
    LaneEnd end;
    std::size_t room;  // for what we send
    std::deque<std::string> pending{};
    std::size_t owed = 0;     // arrived, and not yet credited
    std::size_t written = 0;  // of that, what has left `pending`
    bool has_sent_end = false;
    bool has_got_end = false;
    bool has_passed_end = false;
    bool is_broken = false;  // its descriptor takes nothing more
    bool is_reset = false;
  };

  Result<> flush();
  Result<> receive();
  Result<> take_frames();
  Result<> take_for_lane(TunnelFrame kind, Lane& lane, std::string_view bytes);
  void read_lane(std::uint32_t number, Lane& lane);
  // False if the lane is finished.
  bool write_lane(std::uint32_t number, Lane& lane);
  [[nodiscard]] bool is_backed_up() const { return outgoing_.size() > terms_.backlog_limit; }

  Fd link_;
  Terms terms_;
  Handler handler_;
  std::string incoming_;
  std::string outgoing_;
  bool has_left_frames_ = false;
  std::map<std::uint32_t, Lane> lanes_;
};

}  // namespace policyc::sandbox
