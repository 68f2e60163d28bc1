// evidence/clock in the home: when this boot began, by the clock as it stood at the boot's first
// job. The time since the boot never jumps, so a later reading shows whether the clock has.
#pragma once

#include <string>

#include "runtime/base/units.h"

namespace policyc::evidence {

std::string clock_note_path(const std::string& home);
// Does nothing if this boot is already noted, or the note cannot be written.
void note_clock(const std::string& home);
// How far the clock has jumped forwards since the note. Zero for less than an hour, for a jump
// backwards, and if this boot has no note.
Duration clock_lead(const std::string& home);

}  // namespace policyc::evidence
