// How an element rule applies to elements of several types, as a tuple's or a variant's are: to each that it fits. The
// others travel as `nested()`.
#pragma once

#include <ferry/detail/containers/container_bindings.hpp>

#include <cstddef>
#include <type_traits>

namespace ferry::detail {

template <class E, class Element, class Place>
concept takes_rule = !plain<E> && element_facts<E, Element, Place>().problem == mistake::none;

template <class Held, class Element, class Place>
struct mixed_elements;

template <class... Held, class Element, class Place>
struct mixed_elements<type_list<Held...>, Element, Place> {
  /// A rule that fits none is given to all, so that its mistake is the one reported.
  template <class E>
  static constexpr bool gets_rule =
      takes_rule<E, Element, Place> || (!plain<E> && !(takes_rule<Held, Element, Place> || ...));

  template <class E>
  using rule_for = std::conditional_t<gets_rule<E>, Element, nested_rule>;

  static constexpr facts what = (facts{} | ... | element_facts<Held, rule_for<Held>, Place>());

  template <class E>
  static void outline(visitor& v, const std::byte* slot) {
    if (v.wants(slot, sizeof(E))) element_binding<E, rule_for<E>, Place>::outline(v, slot);
  }

  template <class E>
  static void follow(visitor& v, const std::byte* slot, [[maybe_unused]] const Element& each, const Place& at) {
    if constexpr (gets_rule<E>) {
      visit_member<E>(v, slot, at, [&]() -> decltype(auto) { return element_rule(each, at); });
    } else {
      apply_rule<E>(v, slot, at, nested_rule{});
    }
  }
};

}  // namespace ferry::detail
