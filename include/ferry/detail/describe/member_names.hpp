// The names of an aggregate's members.
//
// The address of a member of a static object may be a template argument, and the compiler spells that argument out in
// the signature of a function. The object is a member of a union, so it is never constructed.
#pragma once

#include <ferry/detail/describe/members.hpp>

#include <cstddef>
#include <string_view>
#include <type_traits>
#include <utility>

#pragma GCC system_header  // the object is named outside its lifetime on purpose

namespace ferry::detail {

template <class T>
union unmade {
  constexpr unmade() : nothing() {}
  constexpr ~unmade() {}
  char nothing;
  T object;
};

template <class T>
inline constexpr unmade<T> some;

template <class T>
consteval auto addresses_in_some() {
  return decompose(some<T>.object, take_addresses{});
}

template <class T>
consteval bool takes_addresses() {
  static_cast<void>(addresses_in_some<T>());
  return true;
}

/// The addresses are no constants if a member is a reference, or if g++ binds a packed member to a copy.
template <class T>
concept has_member_names = decomposable<T> && requires { typename std::bool_constant<takes_addresses<T>()>; };

template <class T>
inline constexpr auto member_addresses = addresses_in_some<T>();

template <class T, std::size_t Index>
consteval const volatile void* member_address() {
  return member_addresses<T>.addresses[Index - base_count<T>];
}

/// clang takes the address of a member as a template argument only inside a class.
struct member_at {
  const volatile void* address;
};

template <member_at Member>
consteval auto signature_with_member() {
  return std::string_view(__PRETTY_FUNCTION__, sizeof __PRETTY_FUNCTION__ - 1);
}

/// The last name in the signature.
consteval std::string_view member_in_signature(std::string_view signature) {
  const char* end = signature.data() + signature.size();
  while (end[-1] == ')' || end[-1] == '}' || end[-1] == ']' || end[-1] == '>' || end[-1] == ' ') --end;
  const char* start = end;
  while (start[-1] != '.' && start[-1] != ':' && start[-1] != '>') --start;
  return {start, static_cast<std::size_t>(end - start)};
}

/// The name of `members_of<T>`'s entry at `Index`, which must be no number. Empty for a base, and if it cannot be told.
template <class T, std::size_t Index>
inline constexpr std::string_view member_name = {};
template <has_member_names T, std::size_t Index>
  requires(Index >= base_count<T>)
inline constexpr std::string_view member_name<T, Index> =
    member_in_signature(signature_with_member<member_at{member_address<T, Index>()}>());

// nvcc's front end gives the compile errors before the host compiler sees the file. It spells such an address as an
// offset, unless the object is in no union and the pointer has the member's type.

template <class T>
extern const T never_defined;

template <std::size_t>
using skipped_address = const volatile void*;

template <class Before>
struct take_next_address;
template <std::size_t... Before>
struct take_next_address<std::index_sequence<Before...>> {
  template <class M, class... After>
  static constexpr M* pick(skipped_address<Before>..., M* wanted, After...) {
    return wanted;
  }
  template <class... Members>
  constexpr auto operator()(passed_member<Members>... members) const {
    return pick(__builtin_addressof(members)...);
  }
};

template <class T, std::size_t Index>
consteval auto typed_member_address() {
  return decompose(never_defined<T>, take_next_address<std::make_index_sequence<Index - base_count<T>>>{});
}

template <auto Member>
consteval std::string_view name_of_typed_address() {
  return member_in_signature(__PRETTY_FUNCTION__);
}

template <class M>
struct with_known_name {
  M* known;
};

/// Whether `T` has names, but `member_name` cannot tell them.
template <class T>
concept needs_typed_address = has_member_names<T> && member_name<with_known_name<T>, 0> != "known";

/// Like `member_name`, but nvcc's front end can tell it too, so it may decide a compile error.
template <class T, std::size_t Index>
consteval std::string_view constant_member_name() {
  if constexpr (Index >= base_count<T> && needs_typed_address<T>) {
    return name_of_typed_address<typed_member_address<T, Index>()>();
  } else {
    return member_name<T, Index>;
  }
}

}  // namespace ferry::detail
