// `std::array`, which the standard lays out as a C array.
#pragma once

#include <ferry/detail/containers/container_bindings.hpp>

#include <cstddef>
#include <utility>

namespace ferry::detail {

template <class C>
struct container_adapter<C, template_named("std::array")> {
  using held = type_list<typename C::value_type>;
  static constexpr bool has_pointers = false;

  static const char* check_layout() { return nullptr; }

  template <class Element, class Place>
  using elements = inline_elements<typename C::value_type, std::tuple_size<C>::value, Element, Place>;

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

}  // namespace ferry::detail
