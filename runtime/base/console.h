// Standard output and error. Pass other people's text through `printable` first.
#pragma once

#include <string>
#include <string_view>

namespace policyc {

void print_out(std::string_view text);
void print_err(std::string_view text);
// Did everything given to `print_out` arrive?
bool output_is_complete();
// "program: error: message" on standard error, made printable.
void print_error(std::string_view program, std::string_view message);
// Only on a terminal, and never when NO_COLOR is set.
bool wants_colour(int descriptor);

}  // namespace policyc
