// The bindings of `nested()` and `each()` to the supported standard types.
//
// A container is read through its words, not its member functions, so that it can be read wherever it was copied to.
#pragma once

#include <ferry/detail/containers/standard_layouts.hpp>
#include <ferry/detail/describe/binding.hpp>
#include <ferry/detail/describe/member_bindings.hpp>
#include <ferry/detail/describe/pointer_bindings.hpp>
#include <ferry/detail/describe/struct_bindings.hpp>

#include <cstddef>
#include <type_traits>

namespace ferry::detail {

/// How a rule applies to the elements of a standard type. `nested()` is `each(nested())`.
template <class M, class Element, class Place>
struct container;

template <class M>
concept supported_container = standard_container<M> && !standard<M, standard_kind::unsupported>;

template <class M, class Place>
  requires supported_container<M> && (!plain<M>)
struct binding<M, nested_rule, Place> : container<M, nested_rule, Place> {};

template <supported_container M, class Element, class Place>
struct binding<M, each_rule<Element>, Place> : container<M, Element, Place> {
  static void follow(visitor& v, const std::byte* slot, const each_rule<Element>& value, const Place& at) {
    container<M, Element, Place>::follow(v, slot, value.element, at);
  }
};

template <standard<standard_kind::unsupported> M, class Element, class Place>
struct binding<M, each_rule<Element>, Place> : binding<M, nested_rule, Place> {};

/// The facts of a container of `Words` words whose elements lie in a block.
template <class M, std::size_t Words, class E, class Element, class Place>
inline constexpr facts block_container_facts =
    fault_if(sizeof(M) != Words * word, fault::custom_allocator) |
    fault_if(has(Place::modifiers, slot_trait::scratch | slot_trait::capacity), fault::wrong_modifier) |
    block_facts<E, Element, Place>() | facts{.data_dependent = !is_stateless<Element>};

/// On the device a vector's capacity is its size.
template <standard<standard_kind::vector> M, class Element, class Place>
struct container<M, Element, Place> {
  using element = typename M::value_type;

  static constexpr facts what = block_container_facts<M, 3, element, Element, Place>;
  static void outline(visitor& v, const std::byte* slot) {
    v.pointer(slot, slot_trait::frozen);
    v.constant(slot + word, word);
    v.constant(slot + 2 * word, word);
  }
  static void follow(visitor& v, const std::byte* slot, const Element& each, const Place& at) {
    require_standard_layouts();
    const auto inside = enter_member<M>(v);
    const address first = v.load(slot);
    follow_block<element>(v, slot, first, {(v.load(slot + word) - first) / sizeof(element)}, each, at,
                          slot_trait::frozen | slot_trait::with_ends | slot_trait::part);
  }
};

/// A short string points into itself, and so forms a run with its owner.
template <standard<standard_kind::string> M, class Element, class Place>
struct container<M, Element, Place> {
  using element = typename M::value_type;

  // A library whose strings are not four words long is for the layout check to refuse, with the reason.
  static constexpr facts what =
      block_container_facts<M, sizeof(std::string) / word, element, Element, Place> | facts{.invalid_if_zero = true};
  static void outline(visitor& v, const std::byte* slot) {
    v.pointer(slot, slot_trait::frozen);
    v.constant(slot + word, word);
  }
  static void follow(visitor& v, const std::byte* slot, const Element& each, const Place& at) {
    require_standard_layouts();
    const auto inside = enter_member<M>(v);
    const address text = v.load(slot);
    if (text == address_of(slot + v.home_distance) + 2 * word) {
      outline(v, slot);
      if (has(Place::modifiers, slot_trait::out) || has(v.reached_as, access_mode::in)) {
        v.inline_block(slot + 2 * word, 2 * word, Place::modifiers);
      }
      return;
    }
    follow_block<element>(v, slot, text, {v.load(slot + word) + 1}, each, at, slot_trait::frozen | slot_trait::part);
    v.constant(slot + word, word);
    v.constant(slot + 2 * word, word);
  }
};

/// A pointer in word `Pointer` and a length in the other word, unless the length is `Extent`.
template <class M, class E, std::size_t Pointer, std::size_t Extent, class Element, class Place>
struct view_container {
  static constexpr bool has_length = Extent == std::dynamic_extent;
  static constexpr std::size_t length_at = (1 - Pointer) * word;

  static constexpr facts what = block_container_facts < M, has_length ? 2 : 1, E, Element, Place > ;
  static void outline(visitor& v, const std::byte* slot) {
    v.pointer(slot + Pointer * word, slot_trait::frozen);
    if constexpr (has_length) v.constant(slot + length_at, word);
  }
  static void follow(visitor& v, const std::byte* slot, const Element& each, const Place& at) {
    require_standard_layouts();
    const std::byte* pointer = slot + Pointer * word;
    follow_block<E>(v, pointer, v.load(pointer), {has_length ? v.load(slot + length_at) : Extent}, each, at,
                    slot_trait::frozen);
    if constexpr (has_length) v.constant(slot + length_at, word);
  }
};

template <standard<standard_kind::span> M, class Element, class Place>
struct container<M, Element, Place> : view_container<M, typename M::element_type, 0, M::extent, Element, Place> {
#ifdef __NVCC__
  // Its device code gives such a span 16 bytes, though sizeof says 8, and so misplaces all that follows it.
  static_assert(M::extent == std::dynamic_extent,
                "ferry: nvcc miscompiles a struct or array that holds a std::span<T, N>; use std::span<T>");
#endif
};

template <standard<standard_kind::string_view> M, class Element, class Place>
struct container<M, Element, Place>
    : view_container<M, const typename M::value_type, 1, std::dynamic_extent, Element, Place> {};

template <standard<standard_kind::array> M, class Element, class Place>
struct container<M, Element, Place> : inline_elements<typename M::value_type, std::tuple_size_v<M>, Element, Place> {
  static void follow(visitor& v, const std::byte* slot, const Element& each, const Place& at) {
    const auto inside = enter_member<M>(v);
    container::follow_elements(v, slot, each, at);
  }
};

/// The flag follows the value.
template <standard<standard_kind::optional> M, class Element, class Place>
struct container<M, Element, Place> {
  using element = typename M::value_type;
  using value = inline_elements<element, 1, Element, Place>;

  static constexpr facts what = value::what;
  static bool engaged(visitor& v, const std::byte* slot) {
    require_standard_layouts();
    v.constant(slot + sizeof(element), 1);
    return slot[sizeof(element)] != std::byte{0};
  }
  static void outline(visitor& v, const std::byte* slot) {
    if (engaged(v, slot)) value::outline(v, slot);
  }
  static void follow(visitor& v, const std::byte* slot, const Element& each, const Place& at) {
    const auto inside = enter_member<M>(v);
    if (engaged(v, slot)) value::follow_elements(v, slot, each, at);
  }
};

/// `each` applies its rule to whichever of the two members is not plain.
template <standard<standard_kind::pair> M, class Element, class Place>
struct container<M, Element, Place> {
  template <class E>
  using rule_for = std::conditional_t<plain<E>, nested_rule, Element>;
  using first = typename M::first_type;
  using second = typename M::second_type;
  static constexpr site sites[] = {{&tag_of<bare<M>>, "first"}, {&tag_of<bare<M>>, "second"}};

  static constexpr facts what =
      element_facts<first, rule_for<first>, Place>() | element_facts<second, rule_for<second>, Place>();
  template <class Use>
  static void for_both(visitor& v, const std::byte* slot, const Use& use) {
    const auto inside = enter_member<M>(v);
    if constexpr (!plain<first>) {
      const stepping into(v, &sites[0]);
      use(std::type_identity<first>{}, slot);
    }
    if constexpr (!plain<second>) {
      const stepping into(v, &sites[1]);
      use(std::type_identity<second>{},
          slot + (sizeof(first) + alignof(second) - 1) / alignof(second) * alignof(second));
    }
  }
  static void outline(visitor& v, const std::byte* slot) {
    for_both(v, slot, [&]<class E>(std::type_identity<E>, const std::byte* member) {
      if (v.wants(member, sizeof(E))) element_binding<E, Element, Place>::outline(v, member);
    });
  }
  static void follow(visitor& v, const std::byte* slot, const Element& each, const Place& at) {
    for_both(v, slot, [&]<class E>(std::type_identity<E>, const std::byte* member) {
      visit_member<E>(v, member, at, [&]() -> decltype(auto) { return element_rule(each, at); });
    });
  }
};

template <class M>
inline constexpr bool owns_array = false;
template <template <class, class> class Pointer, class E, class Deleter>
inline constexpr bool owns_array<Pointer<E[], Deleter>> = true;

/// A `unique_ptr` is a frozen pointer with `one()`. One to an array does not know its length, so it needs `array(n)`.
template <standard<standard_kind::unique_ptr> M, class Element, class Place>
struct container<M, Element, Place> {
  using element = typename M::element_type;

  static constexpr facts what = fault_if(owns_array<bare<M>>, fault::bare_pointer) |
                                fault_if(!std::is_same_v<Element, nested_rule>, fault::not_a_sequence) |
                                block_container_facts<M, 1, element, nested_rule, Place>;
  static void outline(visitor& v, const std::byte* slot) { v.pointer(slot, slot_trait::frozen); }
  static void follow(visitor& v, const std::byte* slot, nested_rule, const Place& at) {
    if (v.load(slot) == 0) return outline(v, slot);
    follow_one<element>(v, slot, at, slot_trait::frozen);
  }
};

template <standard<standard_kind::unique_ptr> M, class Place>
struct binding<M, one_rule, Place> : container<M, nested_rule, Place> {
  static void follow(visitor& v, const std::byte* slot, one_rule, const Place& at) {
    container<M, nested_rule, Place>::follow(v, slot, {}, at);
  }
};

template <standard<standard_kind::unique_ptr> M, class Element, class Place>
struct binding<M, counted_rule<counted::array, Element>, Place> {
  using element = typename M::element_type;

  static constexpr facts what = block_container_facts<M, 1, element, Element, Place> | facts{.data_dependent = true};
  static void outline(visitor& v, const std::byte* slot) { v.pointer(slot, slot_trait::frozen); }
  static void follow(visitor& v, const std::byte* slot, const counted_rule<counted::array, Element>& value,
                     const Place& at) {
    follow_block<element>(v, slot, v.load(slot), value.size, value.element, at, slot_trait::frozen);
  }
};

}  // namespace ferry::detail
