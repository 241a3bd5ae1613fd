// `std::queue`, `std::stack` and `std::priority_queue`: the container that each wraps, and for the last a comparison.
#pragma once

#include <ferry/detail/containers/keyed_nodes.hpp>

#include <cstddef>
#include <type_traits>

namespace ferry::detail {

struct no_comparison {};

template <class C, class Compare = no_comparison>
struct queue_adapter {
  using wrapped = typename C::container_type;
  using held = type_list<wrapped, Compare>;
  static constexpr bool has_pointers = true;

  static const char* check_layout() { return nullptr; }

  template <class Element>
  using wrapped_rule = std::conditional_t<std::is_same_v<Element, nested_rule>, nested_rule, each_rule<Element>>;

  template <class Element, class Place>
  static constexpr facts what = binding<wrapped, wrapped_rule<Element>, Place>::what | function_object_facts<Compare>();

  template <class Element, class Place>
  static void outline(visitor& v, const std::byte* object) {
    binding<wrapped, wrapped_rule<Element>, Place>::outline(v, object);
    visit_comparison(v, object);
  }

  template <class Element, class Place>
  static void follow(visitor& v, const std::byte* object, const Element& each, const Place& at) {
    if constexpr (std::is_same_v<Element, nested_rule>) {
      apply_rule<wrapped>(v, object, at, each);
    } else {
      apply_rule<wrapped>(v, object, at, each_rule<Element>{{}, each});
    }
    visit_comparison(v, object);
  }

  FERRY_DETAIL_HOST_DEVICE static std::size_t size(const C& c) { return length_of(inside(c)); }

  template <class Self>
  FERRY_DETAIL_HOST_DEVICE static auto begin(Self& c) {
    return begin_of(inside(c));
  }
  template <class Self>
  FERRY_DETAIL_HOST_DEVICE static auto end(Self& c) {
    return end_of(inside(c));
  }

 private:
  /// A priority queue's elements are its keys.
  template <class Self>
  FERRY_DETAIL_HOST_DEVICE static auto& inside(Self& c) {
    constexpr bool is_const = std::is_const_v<Self> || !std::is_same_v<Compare, no_comparison>;
    return reinterpret_cast<std::conditional_t<is_const, const wrapped, wrapped>&>(c);
  }

  static void visit_comparison(visitor& v, const std::byte* object) {
    visit_function_object<Compare>(v, object + round_up(sizeof(wrapped), alignof(Compare)));
  }
};

template <class C>
struct container_adapter<C, template_named("std::queue")> : queue_adapter<C> {};
template <class C>
struct container_adapter<C, template_named("std::stack")> : queue_adapter<C> {};
template <class C>
struct container_adapter<C, template_named("std::priority_queue")> : queue_adapter<C, typename C::value_compare> {};

}  // namespace ferry::detail
