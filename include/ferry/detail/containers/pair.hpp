// `std::pair`. `each` applies its rule to whichever of the two members is not plain.
#pragma once

#include <ferry/detail/containers/container_bindings.hpp>

#include <cstddef>
#include <type_traits>

namespace ferry::detail {

template <class C>
struct container_adapter<C, template_named("std::pair")> {
  using first = typename C::first_type;
  using second = typename C::second_type;
  using held = type_list<first, second>;
  static constexpr bool has_pointers = false;

  static const char* check_layout() { return nullptr; }

  template <class E, class Element>
  using rule_for = std::conditional_t<plain<E>, nested_rule, Element>;

  template <class Element, class Place>
  static constexpr facts what = element_facts<first, rule_for<first, Element>, Place>() |
                                element_facts<second, rule_for<second, Element>, Place>();

  template <class Element, class Place>
  static void outline(visitor& v, const std::byte* object) {
    for_both(v, object, [&]<class E>(std::type_identity<E>, const std::byte* member) {
      if (v.wants(member, sizeof(E))) element_binding<E, Element, Place>::outline(v, member);
    });
  }

  template <class Element, class Place>
  static void follow(visitor& v, const std::byte* object, const Element& each, const Place& at) {
    for_both(v, object, [&]<class E>(std::type_identity<E>, const std::byte* member) {
      visit_member<E>(v, member, at, [&]() -> decltype(auto) { return element_rule(each, at); });
    });
  }

 private:
  static constexpr site sites[] = {{&tag_of<C>, "first"}, {&tag_of<C>, "second"}};

  template <class Use>
  static void for_both(visitor& v, const std::byte* object, const Use& use) {
    if constexpr (!plain<first>) {
      const stepping into(v, &sites[0]);
      use(std::type_identity<first>{}, object);
    }
    if constexpr (!plain<second>) {
      const stepping into(v, &sites[1]);
      use(std::type_identity<second>{},
          object + (sizeof(first) + alignof(second) - 1) / alignof(second) * alignof(second));
    }
  }
};

}  // namespace ferry::detail
