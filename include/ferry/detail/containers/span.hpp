// `span` and `std::basic_string_view`: a pointer and a length, which a span of fixed extent does not store.
#pragma once

#include <ferry/detail/containers/container_bindings.hpp>

#include <cstddef>
#include <span>
#include <string_view>

namespace ferry::detail {

/// The pointer is word `Pointer`, and the length is the other one.
template <class E, std::size_t Pointer, std::size_t Extent, slot_trait Traits = slot_trait::none>
struct span_adapter {
  using held = type_list<E>;
  static constexpr bool has_pointers = true;
  static constexpr bool has_length = Extent == std::dynamic_extent;
  static constexpr std::size_t length_at = (1 - Pointer) * word_size;

  template <class Element, class Place>
  static constexpr facts what = block_container_facts<E, Element, Place>;

  template <class Element, class Place>
  static void outline(visitor& v, const std::byte* object) {
    v.pointer(object + Pointer * word_size, slot_trait::frozen);
    if constexpr (has_length) v.constant(object + length_at, word_size);
  }

  template <class Element, class Place>
  static void follow(visitor& v, const std::byte* object, const Element& each, const Place& at) {
    const std::byte* pointer = object + Pointer * word_size;
    follow_block<E>(v, pointer, v.load(pointer), {has_length ? v.load(object + length_at) : Extent}, each, at,
                    slot_trait::frozen | Traits);
    if constexpr (has_length) v.constant(object + length_at, word_size);
  }

 protected:
  template <class Sample>
  static bool has_known_layout() {
    const char* const text = "abc";
    const Sample sample(text, 3);
    return sizeof sample == 2 * word_size && word_at(&sample, Pointer) == address_of(text) &&
           word_at(&sample, 1 - Pointer) == 3;
  }
};

template <class C>
struct container_adapter<C, template_named("std::span")> : span_adapter<typename C::element_type, 0, C::extent> {
  static const char* check_layout() {
    static_assert(refuse_fixed_span<C>());
    return container_adapter::template has_known_layout<std::span<const char>>() ? nullptr : "std::span";
  }
};

template <class C>
struct container_adapter<C, template_named("cuda::std::span")> : span_adapter<typename C::element_type, 0, C::extent> {
  template <template <class, std::size_t> class Span, class E, std::size_t Extent>
  static Span<const char, std::dynamic_extent> sample_like(const Span<E, Extent>*);

  static const char* check_layout() {
    using sample = decltype(sample_like(static_cast<C*>(nullptr)));
    const bool known = sizeof(C) == (container_adapter::has_length ? 2 : 1) * word_size &&
                       container_adapter::template has_known_layout<sample>();
    return known ? nullptr : "cuda::std::span";
  }
};

template <class C>
struct container_adapter<C, template_named("std::basic_string_view")>
    : span_adapter<const typename C::value_type, 1, std::dynamic_extent> {
  static const char* check_layout() {
    return container_adapter::template has_known_layout<std::string_view>() ? nullptr : "std::string_view";
  }
};

}  // namespace ferry::detail
