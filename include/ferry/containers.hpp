// Reaches the elements of standard containers in host or device code. Kernels cannot call most of the members of maps,
// sets, lists and deques.
#pragma once

#include <ferry/detail/bridge/host_device.hpp>
#include <ferry/detail/containers/adapters.hpp>
#include <ferry/get.hpp>

#include <cstddef>
#include <cstdio>
#include <stdexcept>
#include <type_traits>

namespace ferry {

/// What `items` returns. It refers to its container.
template <class Container>
class item_range {
 public:
  FERRY_DETAIL_HOST_DEVICE explicit item_range(Container& container) : container_(&container) {}

  [[nodiscard]] FERRY_DETAIL_HOST_DEVICE auto begin() const { return detail::begin_of(*container_); }
  [[nodiscard]] FERRY_DETAIL_HOST_DEVICE auto end() const { return detail::end_of(*container_); }
  [[nodiscard]] FERRY_DETAIL_HOST_DEVICE bool empty() const { return begin() == end(); }
  /// A `forward_list` is counted.
  [[nodiscard]] FERRY_DETAIL_HOST_DEVICE std::size_t size() const { return detail::length_of(*container_); }

 private:
  Container* container_;
};

/// A forward range over the elements of any container, in the host's order.
template <class Container>
[[nodiscard]] FERRY_DETAIL_HOST_DEVICE item_range<Container> items(Container& container) {
  return item_range<Container>(container);
}

/// A pointer to a map's value for `key`, or to a set's element; null if there is none. Of several, it is the first in
/// the container's order. A `string_view` or a literal finds a string.
template <class Container, class Key>
  requires requires { typename Container::key_type; }
[[nodiscard]] FERRY_DETAIL_HOST_DEVICE auto* find(Container& container, const Key& key) {
  using value = detail::shown_element<Container>;
  auto* found = static_cast<value*>(const_cast<void*>(detail::adapter_of<Container>::find(container, key)));
  if constexpr (detail::has_mapped_values<Container>) {
    return found != nullptr ? __builtin_addressof(found->second) : nullptr;
  } else {
    return found;
  }
}

/// An element of a `deque`, a `valarray`, or anything else that has `[]`. An index past the end throws
/// `std::out_of_range` on the host, and stops a kernel.
template <class Container>
[[nodiscard]] FERRY_DETAIL_HOST_DEVICE decltype(auto) at(Container& container, std::size_t index) {
  if (index >= detail::length_of(container)) {
#ifdef __CUDA_ARCH__
    printf("ferry::at: the index is past the container's end\n");
    __trap();
#else
    throw std::out_of_range("ferry::at: the index is past the container's end");
#endif
  }
  if constexpr (detail::iterated_by_adapter<Container>) {
    static_assert(
        requires { detail::adapter_of<Container>::element_at(container, index); },
        "ferry: at() needs a container that can be indexed; use items() or find()");
    return detail::adapter_of<Container>::element_at(container, index);
  } else {
    return container[index];
  }
}

}  // namespace ferry
