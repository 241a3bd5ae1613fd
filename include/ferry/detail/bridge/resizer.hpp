#pragma once

#include <cstddef>

namespace ferry::detail {

struct view;

/// How `pull` gives a new length to a container that is a pointer to its elements, one to their end, and one to the end
/// of their storage. The elements are trivially copyable.
struct resizer {
  const view* elements;
  /// Both go through the container's own allocator. `slot` is the first pointer.
  void* (*allocate)(const std::byte* slot, std::size_t count);
  void (*deallocate)(const std::byte* slot, void* storage, std::size_t count) noexcept;
};

/// Whether the object is in an image on the host device.
bool is_in_host_image(const void* object);

}  // namespace ferry::detail
