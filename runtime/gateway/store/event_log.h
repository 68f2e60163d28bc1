// A line of JSON on standard output for each thing that happens. Any thread may log.
#pragma once

#include <string_view>

#include "runtime/base/json.h"

namespace policyc::gateway {

// `fields` hold no token, and nothing that a job or a proposal's files or command say.
void log_event(std::string_view event, Json::Object fields = {});

// Events are written only while one lives. A reader that falls behind holds up no job: lines are
// then dropped, and a later one says how many.
class EventLog {
 public:
  EventLog();
  EventLog(const EventLog&) = delete;
  EventLog& operator=(const EventLog&) = delete;
  ~EventLog();
};

}  // namespace policyc::gateway
