#include "runtime/sandbox/microvm/link/guest_setup.h"

#include "runtime/base/parts.h"

namespace policyc::sandbox {
namespace {

Failure unreadable_setup() { return fail("the guest's setup is from another build"); }

Result<std::vector<std::string>> setup_parts(std::string_view bytes) {
  auto parts = split_parts(bytes);
  if (!parts) return unreadable_setup();
  return std::move(*parts);
}

template <typename T>
Result<T> setup_value(std::string_view bytes) {
  const auto value = value_in<T>(bytes);
  if (!value) return unreadable_setup();
  return *value;
}

}  // namespace

std::string encode_setup(const GuestSetup& setup) {
  std::string listeners;
  for (const auto& [address, port, is_udp] : setup.listeners) {
    for (const auto part : {std::string_view(address), bytes_of(port), bytes_of(is_udp)})
      add_part(listeners, part);
  }
  std::string places;
  for (const auto& [path, writable, executable] : setup.places) {
    for (const auto part : {std::string_view(path), bytes_of(writable), bytes_of(executable)})
      add_part(places, part);
  }
  return joined_parts({setup.seed, std::string(bytes_of(setup.limits)), listeners, places,
                       joined_parts(setup.own_mounts)});
}

Result<GuestSetup> decode_setup(std::string_view bytes) {
  const auto parts = TRY(setup_parts(bytes));
  if (parts.size() != 5) return unreadable_setup();
  GuestSetup setup{parts[0], TRY(setup_value<Limits>(parts[1]))};
  const auto listeners = TRY(setup_parts(parts[2]));
  for (std::size_t at = 0; at + 2 < listeners.size(); at += 3) {
    const auto port = TRY(setup_value<std::uint16_t>(listeners[at + 1]));
    setup.listeners.push_back({listeners[at], port, listeners[at + 2] == bytes_of(true)});
  }
  const auto places = TRY(setup_parts(parts[3]));
  for (std::size_t at = 0; at + 2 < places.size(); at += 3) {
    setup.places.push_back(
        {places[at], places[at + 1] == bytes_of(true), places[at + 2] == bytes_of(true)});
  }
  setup.own_mounts = TRY(setup_parts(parts[4]));
  return setup;
}

}  // namespace policyc::sandbox
