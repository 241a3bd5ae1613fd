// `array`, which is laid out as a C array.
#pragma once

#include <ferry/detail/containers/container_bindings.hpp>

#include <cstddef>

namespace ferry::detail {

template <class C>
struct array_adapter;

template <template <class, std::size_t> class Array, class E, std::size_t N>
struct array_adapter<Array<E, N>> {
  using held = std::conditional_t<N == 0, type_list<>, type_list<E>>;
  static constexpr bool has_pointers = false;

  static const char* check_layout() { return nullptr; }

  template <class Element, class Place>
  using elements = inline_elements<E, N, Element, Place>;

  template <class Element, class Place>
  static constexpr facts what = elements<Element, Place>::what;

  template <class Element, class Place>
  static void outline(visitor& v, const std::byte* object) {
    elements<Element, Place>::outline(v, object);
  }

  template <class Element, class Place>
  static void follow(visitor& v, const std::byte* object, const Element& each, const Place& at) {
    elements<Element, Place>::follow_elements(v, object, each, at);
  }
};

template <class C>
struct container_adapter<C, template_named("std::array")> : array_adapter<C> {};
template <class C>
struct container_adapter<C, template_named("cuda::std::array")> : array_adapter<C> {};

}  // namespace ferry::detail
