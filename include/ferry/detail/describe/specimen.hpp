// Finds the offsets of an aggregate's members where a structured binding cannot: if it is packed, or has references, an
// anonymous union, a base with members, or too many members.
//
// One specimen of the type is made by aggregate initialisation, and never destroyed. A member that can be copied as
// bytes is given markers, for which the specimen is then searched. Any other is returned through a hidden pointer to
// its final place, by the Itanium C++ ABI, so a function that really returns a stand-in learns that place. Every member
// is given a value, so the user's constructors and default member initialisers do not run.
#pragma once

#include <ferry/detail/bridge/specimen_buffer.hpp>
#include <ferry/detail/describe/member_kinds.hpp>
#include <ferry/detail/describe/type_lists.hpp>

#include <cstddef>
#include <new>
#include <type_traits>
#include <utility>

#pragma GCC system_header  // the specimen's initialisers are unidiomatic on purpose

namespace ferry::detail {

template <class M>
concept copies_as_bytes = std::is_trivially_destructible_v<M> &&
                          (std::is_trivially_move_constructible_v<M> || std::is_trivially_copy_constructible_v<M>);

template <class M, class Value>
concept takes_list_of = std::is_class_v<M> && requires { M{any_value<Value>(), any_value<Value>()}; };

template <class M>
struct converts_only_to {
  template <class U>
    requires std::is_same_v<U, M>
  operator U() const;
};

/// What to give for each `M` in braces. An aggregate with two bases would take a list of its own kind, one for each.
template <class M>
using list_element = std::conditional_t<std::is_aggregate_v<M> && takes_list_of<M, M>, converts_only_to<M>, M>;

/// Braces round an `M` may call a constructor that takes a list, as those of `nlohmann::json` do.
template <class M>
concept takes_list_of_itself = takes_list_of<M, list_element<M>>;

template <class T, class M, class... Before, class... After, std::size_t... Element>
constexpr bool takes_elements(type_list<Before...>, type_list<After...>, std::index_sequence<Element...>) {
  return requires {
    T{{any_value<Before>()}..., {any_value<typename indexed_type<0 * Element, M>::type>()...}, {any_value<After>()}...};
  };
}

/// Later members get no initialisers if they need none, since a number in braces makes nvcc forget an earlier mistake.
template <class T, std::size_t Index, std::size_t Count>
constexpr bool takes_so_many() {
  using all = typename probed_members<T>::types;
  using member = type_at<all, Index>;
  if constexpr (takes_elements<T, member>(sublist<all, 0, Index>{}, type_list<>{}, std::make_index_sequence<1>{})) {
    return takes_elements<T, list_element<member>>(sublist<all, 0, Index>{}, type_list<>{},
                                                   std::make_index_sequence<Count>{});
  } else {
    return takes_elements<T, list_element<member>>(sublist<all, 0, Index>{}, sublist<all, Index + 1>{},
                                                   std::make_index_sequence<Count>{});
  }
}

/// How many initialisers the member at `Index` takes, which is at least `Low`, and below `High` unless that is 0.
template <class T, std::size_t Index, std::size_t Low = 1, std::size_t High = 0>
constexpr std::size_t search_for_length() {
  using all = typename probed_members<T>::types;
  constexpr std::size_t guess = High == 0 ? 2 * Low : (Low + High) / 2;
  if constexpr (Low * sizeof(type_at<all, Index>) > sizeof(T)) {
    return 1;  // nvcc lets an anonymous struct take any number
  } else if constexpr (guess == Low) {
    return Low;
  } else if constexpr (takes_so_many<T, Index, guess>()) {
    return search_for_length<T, Index, guess, High>();
  } else {
    return search_for_length<T, Index, Low, guess>();
  }
}

/// How many innermost elements the entry of `members_of<T>` at `Index` has; 1 if it is no array.
template <class T, std::size_t Index>
constexpr std::size_t elements_in_member() {
  using member = type_at<members_of<T>, Index>;
  if constexpr (Index < base_count<T> || std::is_reference_v<member>) {
    return 1;
  } else if constexpr (decomposable<T>) {
    return sizeof(member) / sizeof(innermost<member>);
  } else if constexpr (takes_list_of_itself<member>) {
    return 1;
  } else {
    return search_for_length<T, Index>();
  }
}

/// One initialiser of a specimen.
template <class M, std::size_t Member = specimen_buffer::unmarked>
struct marked_value {
  using type = M;

  __attribute__((no_sanitize("undefined"))) static M make(specimen_buffer& buffer) {
    if constexpr (std::is_reference_v<M>) {
      return static_cast<M>(*reinterpret_cast<std::remove_reference_t<M>*>(buffer.marker(Member)));
    } else if constexpr (anonymous_type<M>) {
      return __builtin_bit_cast(M, *static_cast<const bytes_for<M>*>(buffer.value(Member, sizeof(M))));
    } else if constexpr (!copies_as_bytes<M>) {
      return reinterpret_cast<M (*)()>(reinterpret_cast<void (*)()>(buffer.expect(Member, std::is_empty_v<M>)))();
    } else if constexpr (std::is_trivially_move_constructible_v<M>) {
      return M(static_cast<M&&>(*static_cast<M*>(buffer.value(Member, sizeof(M)))));
    } else {
      return M(*static_cast<const M*>(buffer.value(Member, sizeof(M))));
    }
  }
};

/// A base is moved into its place, so it must be real.
template <class Base>
struct standard_base_value {
  using type = Base;
  static Base make(specimen_buffer&) { return Base(); }
};

/// Initialises nothing.
struct no_value {
  using type = void;
};

template <class T, std::size_t Index, bool Marked>
using value_for = marked_value<innermost<type_at<members_of<T>, Index>>,
                               Marked && !plain<type_at<members_of<T>, Index>> ? Index : specimen_buffer::unmarked>;

template <class T, bool Marked, std::size_t... Index>
constexpr auto list_flat_values(std::index_sequence<Index...>);

/// The initialisers for one base or member, without braces.
template <class T, std::size_t Index, bool Marked>
constexpr auto flat_values() {
  using member = type_at<members_of<T>, Index>;
  if constexpr (Index >= base_count<T>) {
    return repeated<value_for<T, Index, Marked>, elements_in_member<T, Index>()>{};
  } else if constexpr (copies_as_bytes<member>) {
    return type_list<marked_value<member>>{};
  } else if constexpr (template_of<member> != template_id::none && std::is_default_constructible_v<member>) {
    return type_list<standard_base_value<member>>{};
  } else if constexpr (enumerable<member>) {
    return list_flat_values<member, false>(std::make_index_sequence<members_of<member>::size>{});
  } else {
    return type_list<no_value>{};
  }
}

template <class T, bool Marked, std::size_t... Index>
constexpr auto list_flat_values(std::index_sequence<Index...>) {
  return joined<decltype(flat_values<T, Index, Marked>())...>{};
}

/// Whether one value in braces will do for this member, as it does for an array of any number of plain elements.
template <class T, std::size_t Index>
constexpr bool takes_braced_value() {
  using member = innermost<type_at<members_of<T>, Index>>;
  if constexpr (std::is_reference_v<member>) {
    return true;
  } else if constexpr (std::is_trivial_v<member>) {
    return plain<member> || Index < base_count<T> || !takes_list_of_itself<member>;
  } else if constexpr (Index < base_count<T>) {
    return copies_as_bytes<member>;
  } else {
    return !takes_list_of_itself<member> && elements_in_member<T, Index>() == 1;
  }
}

template <class... Values>
struct braced_values {};

template <class T, std::size_t... Index>
constexpr auto list_specimen_values(std::index_sequence<Index...> all) {
  if constexpr (all_of({takes_braced_value<T, Index>()...})) {
    return braced_values<value_for<T, Index, true>...>{};
  } else {
    return list_flat_values<T, true>(decltype(all){});
  }
}

template <class T>
using specimen_values = decltype(list_specimen_values<T>(std::make_index_sequence<members_of<T>::size>{}));

template <class T, class... Values>
constexpr bool are_all_values(braced_values<Values...>) {
  return requires { T{{any_value<typename Values::type>()}...}; };
}

template <class T, class... Values>
constexpr bool are_all_values(type_list<Values...>) {
  return requires { T{any_value<typename Values::type>()...}; } &&
         (probed_members<T>::ends_with_empty_array || !requires { T{any_value<typename Values::type>()..., {}}; });
}

template <class T>
concept has_specimen = enumerable<T> && are_all_values<T>(specimen_values<T>{});

template <class T, class... Values>
void make_specimen(specimen_buffer& buffer, braced_values<Values...>) {
  ::new (buffer.data()) T{{Values::make(buffer)}...};
}

template <class T, class... Values>
void make_specimen(specimen_buffer& buffer, type_list<Values...>) {
  ::new (buffer.data()) T{Values::make(buffer)...};
}

}  // namespace ferry::detail
