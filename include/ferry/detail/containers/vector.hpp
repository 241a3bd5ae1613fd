// `std::vector`: its allocator, then pointers to the first element, past the last, and past the capacity. On the device
// its capacity is its size, unless `.capacity()` gives it room.
#pragma once

#include <ferry/detail/bridge/resizer.hpp>
#include <ferry/detail/containers/allocators.hpp>

#include <cstddef>
#include <type_traits>
#include <vector>

namespace ferry::detail {

template <class E>
const char* check_vector_layout() {
  const E elements[5] = {};
  const sample_from_words<std::vector<E>> sample{address_of(elements), address_of(elements + 4),
                                                 address_of(elements + 5)};
  const bool known = sample.object.data() == elements && sample.object.size() == 4 && sample.object.capacity() == 5;
  return known ? nullptr : "std::vector";
}

template <class C>
  requires(!std::is_same_v<typename C::value_type, bool>)
struct container_adapter<C, template_named("std::vector")> {
  using element = typename C::value_type;
  using held = type_list<element>;
  static constexpr bool has_pointers = true;
  static constexpr std::size_t first_at = round_up(allocator_size<C>, word_size);

  static constexpr auto check_layout = &check_vector_layout<std::byte>;

  template <class Place>
  static constexpr bool has_room = has(Place::modifiers, slot_trait::capacity);

  template <class Place>
  using without_capacity = place<Place::modifiers & ~slot_trait::capacity, Place::depth>;

  template <class Element, class Place>
  static constexpr facts what =
      allocating_facts<C, first_at, 3 * word_size> | block_container_facts<element, Element, without_capacity<Place>> |
      facts{.data_dependent = has_room<Place>};

  template <class Element, class Place>
  static void outline(visitor& v, const std::byte* object) {
    report_host_only(v, object, first_at);
    const std::byte* slot = object + first_at;
    if constexpr (has_room<Place>) {
      if (v.gives_room) {
        static const resizer how{view_of<element, Element, typename Place::beyond>(), allocate, deallocate};
        v.resizable(slot, how);
        v.pointer(slot, slot_trait::frozen);
        return v.blank(slot + word_size, 2 * word_size);
      }
    }
    v.pointer(slot, slot_trait::frozen | slot_trait::with_ends);
    report_constants(v, slot + word_size, 2 * word_size);
  }

  template <class Element, class Place>
  static void follow(visitor& v, const std::byte* object, const Element& each, const Place& at) {
    report_host_only(v, object, first_at);
    const std::byte* slot = object + first_at;
    const address first = v.load(slot);
    const count size{(v.load(slot + word_size) - first) / sizeof(element)};
    const bool asks_for_room = has_room<Place> && v.gives_room;
    follow_allocated<C, element>(v, slot, first, size, each, at.template as<without_capacity<Place>>(),
                                 only_if(!asks_for_room, slot_trait::with_ends));
    if constexpr (has_room<Place>) {
      static_assert(std::is_trivially_copyable_v<element> && is_stateless<Element>,
                    "ferry: .capacity() lets kernels append to a vector, so its elements must be trivially copyable; "
                    "append a plain record, and build the object from it on the host");
      if (asks_for_room) ask_for_room<Element>(v, slot, size, at);
    }
  }

 private:
  using allocator = std::allocator_traits<typename C::allocator_type>;

  template <class Element, class Place>
  static void ask_for_room(visitor& v, const std::byte* slot, count size, const Place& at) {
    constexpr bool is_aligned = has(Place::modifiers, slot_trait::aligned);
    const count room = at.capacity.negative || at.capacity.bits > size.bits ? at.capacity : size;
    v.blank(slot + word_size, word_size);
    v.follow(
        {slot + 2 * word_size,
         0,
         view_of<element, Element, typename Place::beyond>(),
         room,
         {},
         is_aligned ? at.alignment : count{256},
         0,
         slot_trait::scratch | slot_trait::frozen | only_if(is_aligned || has_own_allocator<C>, slot_trait::aligned)});
  }

  static auto allocator_at(const std::byte* slot) {
    return reinterpret_cast<const C*>(slot - first_at)->get_allocator();
  }
  static void* allocate(const std::byte* slot, std::size_t elements) {
    auto own = allocator_at(slot);
    return allocator::allocate(own, elements);
  }
  static void deallocate(const std::byte* slot, void* storage, std::size_t elements) noexcept {
    auto own = allocator_at(slot);
    allocator::deallocate(own, static_cast<element*>(storage), elements);
  }
};

}  // namespace ferry::detail
