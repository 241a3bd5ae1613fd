// Finds the types of an aggregate's members, which the completeness check needs and C++20 does not offer.
//
// To learn the next member, ask whether `T{{known}..., spy}` compiles. The spy converts to anything, and asking for a
// conversion to `U` defines a friend function that returns `U`, from which the type is read back. The braces round each
// known member make a C array take one initialiser, so it counts as one member, of its element type. Bases count as
// members. A second probe confirms each answer, because a converting constructor can ask the spy for other types first.
#pragma once

#include <ferry/detail/bridge/types.hpp>

#include <cstddef>
#include <type_traits>

#pragma GCC system_header  // the probes are ill-advised on purpose
#ifdef __NVCC__
#pragma nv_diagnostic push
#pragma nv_diag_suppress 1301, 177, 114
#endif
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wnon-template-friend"
#endif

namespace ferry::detail {

/// The second attempt at a member answers only to wrappers, whose converting constructors mislead the first.
enum class attempt { any_type, wrapper };

template <class U>
concept wrapper_type = requires(U& u) { u.has_value(); } || requires(U& u) { u.valueless_by_exception(); };

template <class T, std::size_t Index, attempt Attempt>
struct member_key {
  friend auto recall(member_key);
};

template <class Key, class U>
struct member_note {
  friend auto recall(Key) { return std::type_identity<U>{}; }
};

template <class Key, class U>
constexpr bool note_once() {
  if constexpr (std::is_array_v<U> || requires { recall(std::conditional_t<true, Key, U>{}); }) {
    return true;
  } else {
    return sizeof(member_note<Key, U>) != 0;
  }
}

template <class Key, attempt Attempt>
struct spy {
  template <class U, bool = note_once<Key, U>()>
  operator U() &&;
};

template <class Key>
struct spy<Key, attempt::wrapper> {
  template <class U, std::enable_if_t<wrapper_type<U>, int> = 0, bool = note_once<Key, U>()>
  operator U() &&;
};

/// Initialises a `U` and nothing else. A reference member prefers the deleted conversion to an lvalue.
template <class U>
struct exactly {
  template <class X>
    requires std::is_same_v<X, U>
  operator X() &&;
  template <class X>
    requires(!std::is_same_v<X, U> && !std::is_array_v<X>)
  operator X() && = delete;
};

template <class U>
struct by_value {
  operator U() &&;
  operator U&() const& = delete;
};

template <class U>
U any_value();

template <class T, class Next, class... Known>
inline constexpr bool accepts = requires { T{{any_value<Known>()}..., Next{}}; };

template <class Key>
struct recalled {
  using type = typename decltype(recall(Key{}))::type;
};

/// The identity of the member after `Known`, or of `void` if there is none or it cannot be learnt.
template <class T, attempt Attempt, class... Known>
constexpr auto next_member() {
  using key = member_key<T, sizeof...(Known), Attempt>;
  if constexpr (accepts<T, spy<key, Attempt>, Known...>) {
    using found = typename recalled<key>::type;
    if constexpr (accepts<T, exactly<found>, Known...>) {
      if constexpr (std::is_standard_layout_v<T> || accepts<T, by_value<found>, Known...>) {
        return std::type_identity<found>{};
      } else {
        return std::type_identity<void>{};
      }
    } else if constexpr (Attempt == attempt::any_type) {
      return next_member<T, attempt::wrapper, Known...>();
    } else {
      return std::type_identity<void>{};
    }
  } else if constexpr (Attempt == attempt::any_type) {
    return next_member<T, attempt::wrapper, Known...>();
  } else {
    return std::type_identity<void>{};
  }
}

/// Learns up to 2^Doublings more members. Halving keeps the instantiation depth logarithmic.
template <class T, int Doublings, class... Known>
constexpr auto learn_members(type_list<Known...> known) {
  using next = typename decltype(next_member<T, attempt::any_type, Known...>())::type;
  if constexpr (std::is_void_v<next>) {
    return known;
  } else if constexpr (Doublings == 0) {
    return type_list<Known..., next>{};
  } else {
    return learn_members<T, Doublings - 1>(learn_members<T, Doublings - 1>(known));
  }
}

template <class T>
using members_of = decltype(learn_members<T, 11>(type_list<>{}));

template <class T, class... Known>
constexpr bool are_all_members(type_list<Known...>) {
  return requires { T{{any_value<Known>()}...}; } && !requires { T{{any_value<Known>()}..., {}}; };
}

/// An aggregate struct whose members `members_of` lists in full.
template <class T>
concept enumerable = std::is_class_v<T> && std::is_aggregate_v<T> && are_all_members<T>(members_of<T>{});

}  // namespace ferry::detail

#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic pop
#endif
#ifdef __NVCC__
#pragma nv_diagnostic pop
#endif
