// `std::vector`: its allocator, then pointers to the first element, past the last, and past the capacity. On the device
// its capacity is its size.
#pragma once

#include <ferry/detail/containers/allocators.hpp>

#include <cstddef>
#include <type_traits>
#include <vector>

namespace ferry::detail {

template <class E>
const char* check_vector_layout() {
  std::vector<E> sample(5);
  sample.pop_back();
  const bool known = word_at(&sample, 0) == address_of(sample.data()) &&
                     word_at(&sample, 1) == address_of(sample.data() + 4) &&
                     word_at(&sample, 2) == address_of(sample.data() + sample.capacity());
  return known ? nullptr : "std::vector";
}

template <class C>
  requires(!std::is_same_v<typename C::value_type, bool>)
struct container_adapter<C, template_named("std::vector")> {
  using element = typename C::value_type;
  using held = type_list<element>;
  static constexpr bool has_pointers = true;
  static constexpr std::size_t first_at = round_up(allocator_size<C>, word_size);

  static const char* check_layout() { return check_vector_layout<char>(); }

  template <class Element, class Place>
  static constexpr facts what =
      allocating_facts<C, first_at, 3 * word_size> | block_container_facts<element, Element, Place>;

  template <class Element, class Place>
  static void outline(visitor& v, const std::byte* object) {
    report_host_only(v, object, first_at);
    v.pointer(object + first_at, slot_trait::frozen | slot_trait::with_ends);
    report_constants(v, object + first_at + word_size, 2 * word_size);
  }

  template <class Element, class Place>
  static void follow(visitor& v, const std::byte* object, const Element& each, const Place& at) {
    report_host_only(v, object, first_at);
    const std::byte* slot = object + first_at;
    const address first = v.load(slot);
    follow_allocated<C, element>(v, slot, first, {(v.load(slot + word_size) - first) / sizeof(element)}, each, at,
                                 slot_trait::with_ends);
  }
};

}  // namespace ferry::detail
