// Counts, at compile time, the things inside a type that need an entry in a description. A type with none is plain,
// and a description is complete when its entries account for as many as its type holds.
#pragma once

#include <ferry/detail/bridge/types.hpp>
#include <ferry/detail/describe/container_adapter.hpp>
#include <ferry/detail/describe/has_vtable.hpp>
#include <ferry/detail/describe/members.hpp>
#include <ferry/detail/describe/standard_types.hpp>

#include <type_traits>

namespace ferry::detail {

/// A C array counts as one of its elements.
struct member_counts {
  int pointers = 0;  ///< raw pointers
  int holders = 0;   ///< containers, and classes that are known to hold a pointer
  int opaque = 0;    ///< undescribed unions and classes whose members cannot be enumerated
  int unions = 0;    ///< how many of the opaque ones are unions

  [[nodiscard]] constexpr int total() const { return pointers + holders + opaque; }
  constexpr member_counts operator+(member_counts other) const {
    return {pointers + other.pointers, holders + other.holders, opaque + other.opaque, unions + other.unions};
  }
};

template <class T>
constexpr member_counts count_members();

template <class T>
inline constexpr member_counts counts_of = count_members<bare<T>>();

/// Holds no pointer, so it travels as bytes and is never walked.
template <class T>
concept plain = (counts_of<T>.total() == 0);

template <class... Members>
constexpr member_counts sum_counts(type_list<Members...>) {
  member_counts sum;
  for (const member_counts one : {member_counts{}, counts_of<Members>...}) sum = sum + one;
  return sum;
}

/// What the members of `T` hold. For a type that is not `enumerable` this is only a lower bound.
template <class T>
constexpr member_counts counts_of_members() {
  if constexpr (std::is_class_v<T> && std::is_aggregate_v<T>) {
    return sum_counts(members_of<T>{});
  } else {
    return {};
  }
}

constexpr member_counts holder_if(bool holds) { return {.holders = holds ? 1 : 0}; }

template <class T>
constexpr member_counts count_members() {
  if constexpr (std::is_pointer_v<T> || std::is_reference_v<T> || std::is_member_function_pointer_v<T>) {
    return {.pointers = 1};
  } else if constexpr (c_array_type<T>) {
    return counts_of<typename c_array<T>::element>;
  } else if constexpr (!std::is_class_v<T> && !std::is_union_v<T>) {
    return {};
  } else if constexpr (has_vtable<T>) {
    return {.holders = 1};
  } else if constexpr (described<T>) {
    constexpr member_counts inside = counts_of_members<T>();
    if constexpr (entry_count<T> == 0) {
      return {.pointers = inside.pointers, .holders = inside.holders};  // it vouches only for what cannot be seen
    } else {
      return inside.total() > 0 ? inside : member_counts{.holders = 1};
    }
  } else if constexpr (std::is_union_v<T>) {
    return {.opaque = 1, .unions = 1};
  } else if constexpr (std::is_empty_v<T> || is_known_plain<T>()) {
    return {};
  } else if constexpr (inline_container<T>) {
    return holder_if(sum_counts(typename adapter_of<T>::held{}).total() != 0);
  } else if constexpr (container<T>) {
    return {.holders = 1};
  } else if constexpr (enumerable<T>) {
    return counts_of_members<T>();
  } else {
    return {.opaque = 1};
  }
}

/// Whether `T` has a member of type `U` at some depth that the member counts sees. One that it cannot see is in a
/// union.
template <class T, class U>
constexpr bool has_visible_member();

template <class U, class... Members>
constexpr bool any_is_or_has(type_list<Members...>) {
  for (const bool found : {false, (std::is_same_v<Members, U> || has_visible_member<Members, U>())...}) {
    if (found) return true;
  }
  return false;
}

template <class T, class U>
constexpr bool has_visible_member() {
  if constexpr (std::is_class_v<T> && std::is_aggregate_v<T>) {
    return any_is_or_has<U>(members_of<T>{});
  } else {
    return false;
  }
}

}  // namespace ferry::detail
