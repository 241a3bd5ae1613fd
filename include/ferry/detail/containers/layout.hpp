// What adapters need to check, on live samples, that a container's words are where they expect them. The checks are
// header code, because the caller's standard library is the one that matters.
#pragma once

#include <ferry/detail/bridge/visitor.hpp>

#include <cstddef>
#include <cstring>

namespace ferry::detail {

inline constexpr std::size_t word = sizeof(address);

inline address word_at(const void* object, std::size_t index) {
  address value = 0;
  std::memcpy(&value, static_cast<const std::byte*>(object) + index * word, word);
  return value;
}

/// Throws `errc::unsupported`.
[[noreturn]] void refuse_layout(const char* type);

/// Runs the adapter's check at the first use.
template <class Adapter>
void require_known_layout() {
  static const char* const problem = Adapter::check_layout();
  if (problem != nullptr) refuse_layout(problem);
}

}  // namespace ferry::detail
