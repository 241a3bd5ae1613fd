// Sorts types by what a member of that type needs in order to travel.
#pragma once

#include <ferry/detail/bridge/types.hpp>
#include <ferry/detail/describe/container_adapter.hpp>
#include <ferry/detail/describe/has_vtable.hpp>
#include <ferry/detail/describe/members.hpp>
#include <ferry/detail/describe/pointer_free.hpp>
#include <ferry/detail/describe/standard_types.hpp>
#include <ferry/detail/describe/type_lists.hpp>

#include <type_traits>

namespace ferry::detail {

enum class member_kind {
  plain,      ///< holds no pointer, so it travels as bytes and is never walked
  pointer,    ///< a raw pointer or a reference, which needs a rule
  holder,     ///< a container, a described type or a class with a vtable, which travels as `nested()`
  aggregate,  ///< has no description and is not plain, so its own members decide
  opaque,     ///< an undescribed union or class that may hold anything
};

template <class M>
struct innermost_element {
  using type = bare<M>;
};
template <c_array_type M>
struct innermost_element<M> : innermost_element<typename c_array<M>::element> {};

/// `M` without qualifiers and array bounds.
template <class M>
using innermost = typename innermost_element<M>::type;

template <class T>
constexpr member_kind find_kind();

/// A C array is of its elements' kind.
template <class T>
inline constexpr member_kind kind_of = find_kind<innermost<T>>();

template <class T>
concept plain = (kind_of<T> == member_kind::plain);

template <class... Types>
constexpr bool all_plain(type_list<Types...>) {
  return all_of({plain<Types>...});
}

/// Whether any of these members, or of theirs, is known to hold a pointer.
template <class... Members>
constexpr bool any_shows_pointer(type_list<Members...>);

template <class M>
constexpr bool shows_pointer() {
  if constexpr (kind_of<M> == member_kind::aggregate) {
    return any_shows_pointer(members_of<innermost<M>>{});
  } else {
    return kind_of<M> == member_kind::pointer || kind_of<M> == member_kind::holder;
  }
}

template <class... Members>
constexpr bool any_shows_pointer(type_list<Members...>) {
  return any_of({shows_pointer<Members>()...});
}

/// A description with no entries vouches only for what the compiler cannot see.
template <class T>
constexpr bool is_vouched_plain() {
  if constexpr (entry_count<T> == 0 && aggregate_class<T>) {
    return !any_shows_pointer(members_of<T>{});
  } else {
    return entry_count<T> == 0 && !may_hide_vtable<T>;
  }
}

template <class T>
constexpr member_kind find_kind() {
  if constexpr (std::is_pointer_v<T> || std::is_reference_v<T> || std::is_member_function_pointer_v<T>) {
    return member_kind::pointer;
  } else if constexpr (!std::is_class_v<T> && !std::is_union_v<T>) {
    return member_kind::plain;
  } else if constexpr (has_vtable<T>) {
    return member_kind::holder;
  } else if constexpr (described<T>) {
    return is_vouched_plain<T>() ? member_kind::plain : member_kind::holder;
  } else if constexpr (inline_container<T>) {
    return all_plain(typename adapter_of<T>::held{}) ? member_kind::plain : member_kind::holder;
  } else if constexpr (container<T>) {
    return member_kind::holder;
  } else if constexpr (std::is_empty_v<T> || is_known_plain<T>()) {
    return member_kind::plain;
  } else if constexpr (enumerable<T>) {
    return all_plain(members_of<T>{}) ? member_kind::plain : member_kind::aggregate;
  } else {
    return provably_pointer_free<T> ? member_kind::plain : member_kind::opaque;
  }
}

/// Whether a `std::span<T, N>` lies in an `M`, as far as the compiler can see.
template <class M>
constexpr bool shows_fixed_span();

template <class... Members>
constexpr bool any_shows_fixed_span(type_list<Members...>) {
  return any_of({shows_fixed_span<innermost<Members>>()...});
}

template <class M>
constexpr bool shows_fixed_span() {
  if constexpr (!std::is_class_v<M>) {
    return false;
  } else if constexpr (template_of<M> == template_named("std::span")) {
    return M::extent != static_cast<std::size_t>(-1);
  } else if constexpr (inline_container<M>) {
    return any_shows_fixed_span(typename adapter_of<M>::held{});
  } else if constexpr (aggregate_class<M>) {
    return any_shows_fixed_span(members_of<M>{});
  } else {
    return false;
  }
}

/// nvcc's device code gives such a span 16 bytes, though sizeof says 8, and so misplaces all that follows it.
template <class M>
constexpr bool refuse_fixed_span() {
#ifdef __NVCC__
  static_assert(!shows_fixed_span<innermost<M>>(),
                "ferry: nvcc miscompiles a struct or array that holds a std::span<T, N>; use std::span<T>");
#endif
  return true;
}

/// Whether `T` has a base or member of type `U` at some depth. Unions and other classes are not looked into.
template <class T, class U>
constexpr bool has_visible_member();

template <class U, class... Members>
constexpr bool any_is_or_has(type_list<Members...>) {
  return any_of({(std::is_same_v<innermost<Members>, U> || has_visible_member<innermost<Members>, U>())...});
}

template <class T, class U>
constexpr bool has_visible_member() {
  if constexpr (aggregate_class<T>) {
    return any_is_or_has<U>(members_of<T>{});
  } else {
    return false;
  }
}

}  // namespace ferry::detail
