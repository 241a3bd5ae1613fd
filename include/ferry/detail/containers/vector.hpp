// `std::vector`: pointers to the first element, past the last, and past the capacity. On the device its capacity is its
// size.
#pragma once

#include <ferry/detail/containers/container_bindings.hpp>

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
struct container_adapter<C, template_named("std::vector")> {
  using element = typename C::value_type;
  using held = type_list<element>;
  static constexpr bool has_pointers = true;

  static const char* check_layout() { return check_vector_layout<char>(); }

  // In debug mode a vector is a checking wrapper, with pointers of its own.
  template <class Element, class Place>
  static constexpr facts what =
      fault_if(!std::is_empty_v<typename C::allocator_type>, fault::custom_allocator) |
      fault_if(std::is_same_v<element, bool> || sizeof(C) != 3 * word, fault::unsupported_container) |
      block_container_facts<element, Element, Place>;

  template <class Element, class Place>
  static void outline(visitor& v, const std::byte* object) {
    v.pointer(object, slot_trait::frozen | slot_trait::with_ends);
    v.constant(object + word, word);
    v.constant(object + 2 * word, word);
  }

  template <class Element, class Place>
  static void follow(visitor& v, const std::byte* object, const Element& each, const Place& at) {
    const address first = v.load(object);
    follow_block<element>(v, object, first, {(v.load(object + word) - first) / sizeof(element)}, each, at,
                          slot_trait::frozen | slot_trait::with_ends | slot_trait::part);
  }
};

}  // namespace ferry::detail
