// What a container's allocator means for its adapter. Its state is of use only to the host, so it is zero on the
// device and never written by `pull`.
#pragma once

#include <ferry/detail/containers/container_bindings.hpp>

#include <cstddef>
#include <type_traits>

namespace ferry::detail {

/// The bytes that a base class of that type takes.
template <class T>
inline constexpr std::size_t size_as_base = std::is_empty_v<T> && !std::is_final_v<T> ? 0 : sizeof(T);

template <class C>
inline constexpr std::size_t allocator_size = size_as_base<typename C::allocator_type>;

template <class C>
concept has_own_allocator = template_of<typename C::allocator_type> != template_named("std::allocator");

/// The facts of a container that is `Front` bytes of allocator and function objects, and then `Fields` bytes. In debug
/// mode it is larger.
template <class C, std::size_t Front, std::size_t Fields>
inline constexpr facts allocating_facts =
    mistake_if(!std::is_pointer_v<typename C::pointer>, mistake::class_pointer) |
    mistake_if(sizeof(C) != round_up(Front, word_size) + Fields || alignof(C) > word_size, mistake::unknown_layout) |
    facts{.data_dependent = has_own_allocator<C>};

inline void report_host_only(visitor& v, const std::byte* first, std::size_t size) {
  if (size != 0) v.blank(first, size);
}

/// `follow_block` for the memory of a `C`. What its own allocator promises is unknown, so the block keeps the alignment
/// that it has.
template <class C, class E, class Element, class Place>
inline void follow_allocated(visitor& v, const std::byte* slot, address target, count size, const Element& each,
                             const Place& at, slot_trait traits) {
  traits |= slot_trait::frozen | slot_trait::owned;
  if constexpr (has_own_allocator<C> && !has(Place::modifiers, slot_trait::aligned)) {
    constexpr address always_kept = 16;
    const address bits = target | 256U;
    Place aligned = at;
    aligned.alignment = {bits & (~bits + 1)};
    follow_block<E>(v, slot, target, size, each, aligned,
                    traits | only_if(target != 0 && aligned.alignment.bits > always_kept, slot_trait::aligned));
  } else {
    follow_block<E>(v, slot, target, size, each, at, traits);
  }
}

}  // namespace ferry::detail
