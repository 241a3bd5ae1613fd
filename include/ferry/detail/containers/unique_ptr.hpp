// `std::unique_ptr`: a frozen pointer with `one()`. One to an array does not know its length, so it needs `array(n)`.
#pragma once

#include <ferry/detail/containers/container_bindings.hpp>

#include <cstddef>
#include <type_traits>

namespace ferry::detail {

template <class T>
concept unique_pointer = container<T> && template_of<std::remove_cv_t<T>> == template_named("std::unique_ptr");

template <class C>
inline constexpr bool owns_array = false;
template <template <class, class> class Pointer, class E, class Deleter>
inline constexpr bool owns_array<Pointer<E[], Deleter>> = true;

template <class C>
struct container_adapter<C, template_named("std::unique_ptr")> {
  using element = typename C::element_type;
  using held = type_list<element>;
  static constexpr bool has_pointers = true;

  static const char* check_layout() { return nullptr; }

  template <class Element, class Place>
  static constexpr facts target_facts =
      fault_if(sizeof(C) != word, fault::custom_allocator) | block_container_facts<element, Element, Place>;

  template <class Element, class Place>
  static constexpr facts what =
      fault_if(owns_array<C>, fault::bare_pointer) |
      fault_if(!std::is_same_v<Element, nested_rule>, fault::not_a_sequence) | target_facts<nested_rule, Place>;

  template <class Element, class Place>
  static void outline(visitor& v, const std::byte* object) {
    v.pointer(object, slot_trait::frozen);
  }

  template <class Place>
  static void follow(visitor& v, const std::byte* object, nested_rule, const Place& at) {
    if (v.load(object) == 0) return outline<nested_rule, Place>(v, object);
    follow_one<element>(v, object, at, slot_trait::frozen);
  }
};

template <unique_pointer M, class Place>
struct binding<M, one_rule, Place> : container_binding<M, nested_rule, Place> {
  static void follow(visitor& v, const std::byte* object, one_rule, const Place& at) {
    binding::follow_elements(v, object, {}, at);
  }
};

template <unique_pointer M, class Element, class Place>
struct binding<M, counted_rule<counted::array, Element>, Place> {
  using adapter = adapter_of<M>;

  static constexpr facts what = adapter::template target_facts<Element, Place> | facts{.data_dependent = true};
  static void outline(visitor& v, const std::byte* object) { adapter::template outline<Element, Place>(v, object); }
  static void follow(visitor& v, const std::byte* object, const counted_rule<counted::array, Element>& value,
                     const Place& at) {
    follow_block<typename adapter::element>(v, object, v.load(object), value.size, value.element, at,
                                            slot_trait::frozen);
  }
};

}  // namespace ferry::detail
