// A job's states, and the one table of the changes between them.
//
//   waiting ─▶ queued ─▶ running ─▶ finished, rejected, cancelled or uncertain
//      └──────────┴─▶ rejected, expired or cancelled
//
// A job begins as `waiting` if people must approve it, and otherwise as `queued`.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>

#include "runtime/base/json_fields.h"

namespace policyc::gateway {

enum class JobState : std::uint8_t {
  waiting,
  queued,
  running,
  finished,
  rejected,
  expired,
  cancelled,
  uncertain
};

constexpr auto names_of(JobState /*value*/) {
  return choices("waiting", "queued", "running", "finished", "rejected", "expired", "cancelled",
                 "uncertain");
}

constexpr bool has_ended(JobState state) { return state > JobState::running; }

// How far a change must get before anyone is told of it.
enum class Durability : std::uint8_t {
  in_memory,
  written,  // it survives a crash of the gateway
  synced,   // it survives a power cut
};

struct Transition {
  JobState from;
  JobState to;
  Durability durability;
};

// Few changes need a sync, because the home knows which jobs have started and how they ended.
inline constexpr std::array<Transition, 14> transitions{{
    // On disk an approved job stays waiting, so that a restart checks its signatures again.
    {JobState::waiting, JobState::queued, Durability::in_memory},
    // It started under an earlier gateway, and a power cut undid the record of that.
    {JobState::waiting, JobState::running, Durability::written},
    {JobState::waiting, JobState::rejected, Durability::written},
    {JobState::waiting, JobState::expired, Durability::written},
    // The home knows nothing of a job that never started, so only its record keeps it from running.
    {JobState::waiting, JobState::cancelled, Durability::synced},

    {JobState::queued, JobState::running, Durability::written},
    {JobState::queued, JobState::rejected, Durability::written},
    {JobState::queued, JobState::expired, Durability::written},
    {JobState::queued, JobState::cancelled, Durability::synced},

    // The gateway stopped before the runner had used the job's approval.
    {JobState::running, JobState::queued, Durability::written},
    {JobState::running, JobState::finished, Durability::written},
    {JobState::running, JobState::rejected, Durability::written},
    {JobState::running, JobState::cancelled, Durability::written},
    {JobState::running, JobState::uncertain, Durability::written},
}};

// Nothing if no job may make this change.
constexpr std::optional<Transition> find_transition(JobState from, JobState to) {
  const auto* found = std::ranges::find_if(
      transitions, [&](const Transition& row) { return row.from == from && row.to == to; });
  return found == transitions.end() ? std::nullopt : std::optional(*found);
}

}  // namespace policyc::gateway
