#include "fetch/parcel.hpp"

#include <cstring>

namespace ferry::detail {

void parcel::aim(std::byte* holder_copy, const std::byte* copy) const noexcept {
  if (way.holder == nullptr || is_trailing()) return;
  const address words[] = {address_of(copy) + inset, address_of(copy) + room, address_of(copy) + room};
  for (std::size_t index = 0; index != pointers_in_slot(traits); ++index) {
    std::memcpy(holder_copy + way.offset + index * sizeof(address), &words[index], sizeof(address));
  }
}

frame parcel_part::as_frame() const noexcept {
  frame made{};
  made.first = address_of(of->seen) + first * of->seen_as->size;
  made.seen_as = of->seen_as;
  made.parent = frame::no_parent;
  made.elements = static_cast<std::uint16_t>(elements);
  if (made.is_table()) {
    made.origin = of->origin;
  } else {
    made.above = of->above;
  }
  return made;
}

}  // namespace ferry::detail
