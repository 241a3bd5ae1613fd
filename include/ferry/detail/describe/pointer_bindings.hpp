// The bindings of the rules that fit a raw pointer.
#pragma once

#include <ferry/detail/describe/binding.hpp>
#include <ferry/detail/describe/displaced_bindings.hpp>
#include <ferry/detail/describe/polymorphic.hpp>

#include <cstddef>
#include <cstring>
#include <string>
#include <type_traits>

namespace ferry::detail {

template <class M, class E, class Element, class Place>
constexpr facts pointer_facts() {
  if constexpr (pointer_type<M>) {
    return block_facts<E, Element, Place>();
  } else {
    return mistake_if(true, mistake::not_a_pointer);
  }
}

template <class Place>
struct pointer_slot {
  static void outline(visitor& v, const std::byte* slot) { v.pointer(slot, Place::modifiers); }
};

template <class M, class Place>
struct binding<M, link_rule, Place> {
  static constexpr facts what = mistake_if(!pointer_type<M>, mistake::not_a_pointer);
  static void outline(visitor& v, const std::byte* slot) {
    std::size_t alignment = 1;
    if constexpr (complete_object<pointee<M>>) alignment = alignof(pointee<M>);
    v.link(slot, slot_trait::link | only_if(std::is_const_v<pointee<M>>, slot_trait::read_only), alignment);
  }
  static void follow(visitor& v, const std::byte* slot, link_rule, const Place&) { outline(v, slot); }
};

/// Follows a pointer to one `E`, or to whatever derived object that is part of.
template <class E, class Place>
inline void follow_one(visitor& v, const std::byte* slot, const Place& at, slot_trait traits) {
  if constexpr (has_vtable<E>) {
    follow_polymorphic<E>(v, slot, at, traits);
  } else {
    const bool is_scratch = has(Place::modifiers, slot_trait::scratch);
    follow_block<E>(v, slot, is_scratch ? 0 : v.load(slot), {1}, nested_rule{}, at, traits | slot_trait::single);
  }
}

template <class M, class Place>
struct binding<M, one_rule, Place> {
  static constexpr facts what = pointer_facts<M, pointee<M>, nested_rule, Place>() |
                                mistake_if(has(Place::modifiers, slot_trait::capacity), mistake::wrong_modifier);
  static void outline(visitor& v, const std::byte* slot) {
    v.pointer(slot, Place::modifiers | slot_trait::single | only_if(has_vtable<pointee<M>>, slot_trait::polymorphic));
  }
  static void follow(visitor& v, const std::byte* slot, one_rule, const Place& at) {
    follow_one<pointee<M>>(v, slot, at, slot_trait::none);
  }
};

template <class M, counted What, class Element, class Place>
  requires(What != counted::trailing)
struct binding<M, counted_rule<What, Element>, Place> : pointer_slot<Place> {
  using byte = std::conditional_t<std::is_const_v<pointee<M>>, const std::byte, std::byte>;
  using element = std::conditional_t<What == counted::bytes, byte, pointee<M>>;

  static constexpr facts what = pointer_facts<M, element, Element, Place>() | facts{.data_dependent = true};
  static void follow(visitor& v, const std::byte* slot, const counted_rule<What, Element>& value, const Place& at) {
    const bool is_scratch = has(Place::modifiers, slot_trait::scratch);
    follow_block<element>(v, slot, is_scratch ? 0 : v.load(slot), value.size, value.element, at, slot_trait::none);
  }
};

/// Follows a pointer to elements whose number `find_last(first, available)` gives, less one.
template <class E, class Element, class Place, class FindLast>
void follow_terminated(visitor& v, const std::byte* slot, const Element& element, const Place& at, slot_trait traits,
                       const FindLast& find_last) {
  const address target = v.load(slot);
  const std::span<const std::byte> memory = v.searchable(slot, target);
  const std::size_t available = memory.size() / sizeof(E);
  const std::size_t last = find_last(reinterpret_cast<const bare<E>*>(memory.data()), available);
  const bool found = last < available;
  follow_block<E>(v, slot, target, {found ? last + 1 : available}, element, at,
                  traits | only_if(!found, slot_trait::unbounded));
}

template <class Place>
inline constexpr facts terminated_facts =
    mistake_if(has(Place::modifiers, slot_trait::scratch), mistake::wrong_modifier) | facts{.data_dependent = true};

template <class C>
concept character = std::is_same_v<C, char> || std::is_same_v<C, signed char> || std::is_same_v<C, unsigned char> ||
                    std::is_same_v<C, wchar_t> || std::is_same_v<C, char8_t> || std::is_same_v<C, char16_t> ||
                    std::is_same_v<C, char32_t>;

template <class M, class Place>
struct binding<M, c_string_rule, Place> : pointer_slot<Place> {
  static constexpr facts what = mistake_if(pointer_type<M> && !character<bare<pointee<M>>>, mistake::not_text) |
                                pointer_facts<M, pointee<M>, nested_rule, Place>() | terminated_facts<Place>;
  static void follow(visitor& v, const std::byte* slot, c_string_rule, const Place& at) {
    follow_terminated<pointee<M>>(v, slot, nested_rule{}, at, slot_trait::text,
                                  [](const auto* text, std::size_t available) {
                                    std::size_t length = 0;
                                    while (length < available && text[length] != 0) ++length;
                                    return length;
                                  });
  }
};

template <class M, class Last, class Element, class Place>
struct binding<M, until_rule<Last, Element>, Place> : pointer_slot<Place> {
  static constexpr facts what = pointer_facts<M, pointee<M>, Element, Place>() | terminated_facts<Place>;
  static void follow(visitor& v, const std::byte* slot, const until_rule<Last, Element>& value, const Place& at) {
    follow_terminated<pointee<M>>(v, slot, value.element, at, slot_trait::none,
                                  [&](const auto* elements, std::size_t available) {
                                    std::size_t index = 0;
                                    while (index < available && !value.last(elements[index])) ++index;
                                    return index;
                                  });
  }
};

/// In the Itanium C++ ABI it is an offset.
template <class T>
using byte_in = const char T::*;

/// How far into a `Derived` its `Base` lies. No object is touched, since it may be a device's.
template <class Derived, class Base>
address offset_of_base() noexcept {
  const byte_in<Derived> first = __builtin_bit_cast(byte_in<Base>, address{0});
  return __builtin_bit_cast(address, first);
}

/// An integer of a pointer's width is taken too, since C structs often hold addresses in a `uintptr_t`.
template <class M, class T, class Rule, class Place>
struct binding<M, as_rule<T, Rule>, Place> {
  using real = std::conditional_t<std::is_const_v<pointee<M>> && pointer_type<M>, const T*, T*>;
  using inner = binding<real, Rule, Place>;

  static constexpr bool takes_integer = true;
  static constexpr facts what =
      mistake_if(!pointer_type<M> && !std::is_same_v<bare<M>, address>, mistake::not_a_pointer) | inner::what;
  static void outline(visitor& v, const std::byte* slot) { inner::outline(v, slot); }
  static void follow(visitor& v, const std::byte* slot, const as_rule<T, Rule>& value, const Place& at) {
    using base = bare<pointee<M>>;
    if constexpr (requires(byte_in<base> member, byte_in<T> converted) { converted = member; }) {
      if (const address offset = offset_of_base<T, base>(); offset != 0)
        return apply_displaced<real>(v, {.slot = slot, .target = moved_by<inner>(v, slot, 0 - offset)}, value.inner,
                                     at);
    }
    apply_rule<real>(v, slot, at, value.inner);
  }
};

template <class M, auto... Functions, class Place>
struct binding<M, function_rule<Functions...>, Place> {
  static constexpr facts what = mistake_if(!std::is_function_v<pointee<M>> || !pointer_type<M> ||
                                               !(std::is_convertible_v<decltype(Functions), bare<M>> && ...),
                                           mistake::wrong_function);
  static void outline(visitor& v, const std::byte* slot) { v.code(slot, code_of<function_list<Functions...>>); }
  static void follow(visitor& v, const std::byte* slot, function_rule<Functions...>, const Place&) { outline(v, slot); }
};

}  // namespace ferry::detail
