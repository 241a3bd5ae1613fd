// `variant`: room for any alternative, and then the index of the one that it holds.
//
// The index is constant only while that alternative has pointers, so kernels may switch between those that have none.
#pragma once

#include <ferry/detail/containers/mixed_elements.hpp>

#include <cstddef>
#include <type_traits>

namespace ferry::detail {

template <class C, class Held = typename template_parts<C>::arguments>
struct variant_adapter;

template <class C, class... Alternatives>
struct variant_adapter<C, type_list<Alternatives...>> {
  using held = type_list<Alternatives...>;
  static constexpr bool has_pointers = false;

  static const char* check_layout() {
    const sample_of<C, char, address> sample(address{7});
    const bool known = sizeof...(Alternatives) < 255 && sizeof sample == 2 * word_size && word_at(&sample, 0) == 7 &&
                       read_at<unsigned char>(&sample, word_size) == 1;
    return known ? nullptr : "variant";
  }

  template <class Element, class Place>
  static constexpr facts what =
      mixed_elements<held, Element, Place>::what | facts{.data_dependent = true, .dynamic = true};

  // Being dynamic, it is followed even while outlining.
  template <class Element, class Place>
  static void outline(visitor&, const std::byte*) {}

  template <class Element, class Place>
  static void follow(visitor& v, const std::byte* object, const Element& each, const Place& at) {
    const auto index = std::to_integer<std::size_t>(object[index_at()]);
    std::size_t next = 0;
    ((next++ == index ? follow_alternative<Alternatives>(v, object, index, each, at) : void()), ...);
  }

 private:
  static constexpr std::size_t index_at() {
    std::size_t size = 0;
    std::size_t alignment = 1;
    ((size = sizeof(Alternatives) > size ? sizeof(Alternatives) : size), ...);
    ((alignment = alignof(Alternatives) > alignment ? alignof(Alternatives) : alignment), ...);
    return round_up(size, alignment);
  }

  template <class E, class Element, class Place>
  static void follow_alternative([[maybe_unused]] visitor& v, [[maybe_unused]] const std::byte* object,
                                 [[maybe_unused]] std::size_t index, [[maybe_unused]] const Element& each,
                                 [[maybe_unused]] const Place& at) {
    if constexpr (!plain<E>) {
      v.constant(object + index_at(), 1);
      const stepping into(v, nullptr, index);
      mixed_elements<held, Element, Place>::template follow<E>(v, object, each, at);
    }
  }
};

template <class C>
struct container_adapter<C, template_named("std::variant")> : variant_adapter<C> {};
template <class C>
struct container_adapter<C, template_named("cuda::std::variant")> : variant_adapter<C> {};

}  // namespace ferry::detail
