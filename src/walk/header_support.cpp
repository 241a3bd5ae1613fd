// The compiled ends of rest.hpp and layout.hpp.
#include <ferry/detail/containers/layout.hpp>
#include <ferry/detail/describe/rest.hpp>

#include "support/buffer.hpp"

#include <cstring>
#include <string>

namespace ferry::detail {

specimen_room::specimen_room(std::size_t size, std::size_t alignment) : start_(aligned_room(bytes_, size, alignment)) {}

std::size_t specimen_room::find(std::size_t member) const {
  const address marker = first_marker + member;
  const auto room = static_cast<std::size_t>(bytes_.data() + bytes_.size() - start_);
  return static_cast<std::size_t>(static_cast<const std::byte*>(memmem(start_, room, &marker, sizeof marker)) - start_);
}

void refuse_layout(const char* type) {
  throw error(errc::unsupported, {},
              std::string("this standard library lays out ") + type +
                  " in a way that ferry does not know; use libstdc++ with its C++11 ABI and without debug mode, or "
                  "hold raw pointers and counts");
}

}  // namespace ferry::detail
