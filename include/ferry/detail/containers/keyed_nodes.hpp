// The values of sets and maps, and their function objects.
#pragma once

#include <ferry/detail/containers/nodes.hpp>

#include <cstddef>
#include <type_traits>

namespace ferry::detail {

template <class C>
concept has_mapped_values = requires { typename C::mapped_type; };

/// A key is const. One that is a number is also checked, as a change to it would break the host's order.
template <class Key, class Rule>
inline void visit_key(visitor& v, const std::byte* key) {
  if constexpr ((std::is_arithmetic_v<Key> || std::is_enum_v<Key>) && sizeof(Key) <= word_size &&
                std::is_same_v<Rule, nested_rule>) {
    if (v.wants(key, sizeof(Key))) v.constant(key, sizeof(Key));
  } else {
    // A struct may have mutable members.
    apply_rule<std::conditional_t<container<Key>, const Key, Key>>(v, key, place<>{}, Rule{});
  }
}

/// Like `node_element`, for a set.
template <class C, class Element>
struct keyed_value : node_element<C, Element> {
  static void visit(visitor& v, const std::byte* value) {
    const stepping into(v, &keyed_value::entry);
    visit_key<typename C::key_type, Element>(v, value);
  }
};

/// A map's element rule is for its mapped values. It is for its keys too if they need one, and then for the values only
/// if it fits them.
template <has_mapped_values C, class Element>
struct keyed_value<C, Element> {
  using key = typename C::key_type;
  using mapped = typename C::mapped_type;
  static constexpr site sites[] = {{&tag_of<C>, "first", true}, {&tag_of<C>, "second", true}};

  template <class E, class Rule>
  static constexpr bool fits = fit_in_block<E, Rule, place<>>().problem == mistake::none;
  using key_rule = std::conditional_t<fits<key, nested_rule>, nested_rule, Element>;
  using mapped_rule =
      std::conditional_t<fits<key, nested_rule> || (!plain<mapped> && fits<mapped, Element>), Element, nested_rule>;

  static constexpr facts fit() {
    return fit_in_block<key, key_rule, place<>>() | fit_in_block<mapped, mapped_rule, place<>>();
  }
  static constexpr facts what() {
    return element_facts<key, key_rule, place<>>() | element_facts<mapped, mapped_rule, place<>>();
  }
  static void visit(visitor& v, const std::byte* value) {
    {
      const stepping into(v, &sites[0]);
      visit_key<key, key_rule>(v, value);
    }
    const stepping into(v, &sites[1]);
    apply_rule<mapped>(v, value + round_up(sizeof(key), alignof(mapped)), place<>{}, mapped_rule{});
  }
};

/// A comparison or a hash travels like a member, since kernels call it.
template <class Function>
constexpr facts function_object_facts() {
  if constexpr (std::is_empty_v<Function>) {
    return {};
  } else if constexpr (!std::is_class_v<Function> || container<Function>) {
    return mistake_if(true, mistake::function_for_keys);
  } else {
    return binding<Function, nested_rule, place<>>::what;
  }
}

template <class Function>
inline void visit_function_object([[maybe_unused]] visitor& v, [[maybe_unused]] const std::byte* object) {
  if constexpr (!std::is_empty_v<Function>) apply_rule<Function>(v, object, place<>{}, nested_rule{});
}

}  // namespace ferry::detail
