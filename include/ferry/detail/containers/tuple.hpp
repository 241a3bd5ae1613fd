// `pair` and `tuple`. `get` finds each member, since it only adds an offset, so their layout does not matter.
#pragma once

#include <ferry/detail/containers/mixed_elements.hpp>

#include <cstddef>
#include <type_traits>
#include <utility>

namespace ferry::detail {

template <class C>
struct tuple_adapter {
  using held = typename template_parts<C>::arguments;
  static constexpr bool has_pointers = false;

  static const char* check_layout() { return nullptr; }

  template <class Element, class Place>
  static constexpr facts what = mixed_elements<held, Element, Place>::what;

  template <class Element, class Place>
  static void outline(visitor& v, const std::byte* object) {
    for_each_member(v, object, [&]<class E>(std::type_identity<E>, const std::byte* member) {
      mixed_elements<held, Element, Place>::template outline<E>(v, member);
    });
  }

  template <class Element, class Place>
  static void follow(visitor& v, const std::byte* object, const Element& each, const Place& at) {
    for_each_member(v, object, [&]<class E>(std::type_identity<E>, const std::byte* member) {
      mixed_elements<held, Element, Place>::template follow<E>(v, member, each, at);
    });
  }

 private:
  static constexpr bool is_pair = requires { typename C::first_type; };
  static constexpr site sites[] = {{&tag_of<C>, "first", true}, {&tag_of<C>, "second", true}};

  template <class E, std::size_t Index, class Use>
  static void for_member([[maybe_unused]] visitor& v, [[maybe_unused]] const C& all, [[maybe_unused]] const Use& use) {
    if constexpr (!plain<E>) {
      const stepping into(v, is_pair ? &sites[Index % 2] : nullptr, Index);
      use(std::type_identity<E>{}, detail::object_bytes(get<Index>(all)));
    }
  }

  template <class Use, class... E, std::size_t... Index>
  static void for_members(visitor& v, const C& all, const Use& use, type_list<E...>, std::index_sequence<Index...>) {
    (for_member<E, Index>(v, all, use), ...);
  }

  template <class Use>
  static void for_each_member(visitor& v, const std::byte* object, const Use& use) {
    for_members(v, *reinterpret_cast<const C*>(object), use, held{}, std::make_index_sequence<held::size>{});
  }
};

template <class C>
struct container_adapter<C, template_named("std::pair")> : tuple_adapter<C> {};
template <class C>
struct container_adapter<C, template_named("std::tuple")> : tuple_adapter<C> {};
template <class C>
struct container_adapter<C, template_named("cuda::std::pair")> : tuple_adapter<C> {};
template <class C>
struct container_adapter<C, template_named("cuda::std::tuple")> : tuple_adapter<C> {};

}  // namespace ferry::detail
