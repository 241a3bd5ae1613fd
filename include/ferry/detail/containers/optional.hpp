// `optional`: room for the value, and then a flag.
#pragma once

#include <ferry/detail/containers/container_bindings.hpp>

#include <cstddef>

namespace ferry::detail {

template <class C>
struct optional_adapter {
  using element = typename C::value_type;
  using held = type_list<element>;
  static constexpr bool has_pointers = false;

  static const char* check_layout() {
    const sample_of<C, address> some(address{7});
    const bool known =
        sizeof some == 2 * word_size && word_at(&some, 0) == 7 && reinterpret_cast<const char*>(&some)[word_size] == 1;
    return known ? nullptr : "optional";
  }

  template <class Element, class Place>
  using value = inline_elements<element, 1, Element, Place>;

  template <class Element, class Place>
  static constexpr facts what = value<Element, Place>::what;

  template <class Element, class Place>
  static void outline(visitor& v, const std::byte* object) {
    if (engaged(v, object)) value<Element, Place>::outline(v, object);
  }

  template <class Element, class Place>
  static void follow(visitor& v, const std::byte* object, const Element& each, const Place& at) {
    if (engaged(v, object)) value<Element, Place>::follow_elements(v, object, each, at);
  }

 private:
  static bool engaged(visitor& v, const std::byte* object) {
    v.constant(object + sizeof(element), 1);
    return object[sizeof(element)] != std::byte{0};
  }
};

template <class C>
struct container_adapter<C, template_named("std::optional")> : optional_adapter<C> {};
template <class C>
struct container_adapter<C, template_named("cuda::std::optional")> : optional_adapter<C> {};

}  // namespace ferry::detail
