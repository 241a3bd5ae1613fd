// Finds the types of which even a const object may change, because a member that comes back is `mutable`.
//
// Such a member is the one that is not const when it is named in a const object. An entry names it so, and so does a
// structured binding. The two cannot be matched, so the members' bytes are added up, and those that entries keep from
// coming back are taken off.
#pragma once

#include <ferry/detail/describe/entries.hpp>
#include <ferry/detail/describe/member_coverage.hpp>
#include <ferry/detail/describe/member_kinds.hpp>
#include <ferry/detail/describe/members.hpp>

#include <cstddef>
#include <initializer_list>
#include <type_traits>
#include <utility>

namespace ferry::detail {

constexpr std::size_t sum_of(std::initializer_list<std::size_t> sizes) {
  std::size_t sum = 0;
  for (const std::size_t size : sizes) sum += size;
  return sum;
}

template <class Rule>
inline constexpr bool never_comes_back = std::is_same_v<Rule, skip_rule>;
template <class Rule, slot_trait Modifier>
inline constexpr bool never_comes_back<modified_rule<Rule, Modifier>> =
    has(Modifier, slot_trait::in | slot_trait::scratch) || never_comes_back<Rule>;

/// An array counts as one element, since its length is not always known.
template <class M, bool IsMutable>
constexpr std::size_t mutable_size_of_member() {
  if constexpr (IsMutable) {
    return sizeof(innermost<M>);
  } else {
    return mutable_size<M>;
  }
}

/// The same, unless the member would not be sent if no entry listed it.
template <class M, bool IsMutable>
constexpr std::size_t mutable_size_if_unlisted(rest_kind rest) {
  const bool is_sent =
      rest == rest_kind::skip ? plain<M> || kind_of<M> == member_kind::aggregate : rest != rest_kind::nothing;
  return is_sent ? mutable_size_of_member<M, IsMutable>() : 0;
}

/// `AreNamed` says that the types are those in a const object.
template <bool AreNamed, class... Members>
constexpr std::size_t mutable_size_of_all([[maybe_unused]] rest_kind rest, type_list<Members...>) {
  return sum_of({mutable_size_if_unlisted<Members, (AreNamed && is_mutable<Members>)>(rest)...});
}

template <class T>
constexpr std::size_t mutable_size_without_entries([[maybe_unused]] rest_kind rest) {
  if constexpr (decomposable<T>) {
    using named = decltype(decompose(std::declval<const T&>(), take_addresses{}));
    return mutable_size_of_all<true>(rest, typename named::types{});
  } else if constexpr (enumerable<T>) {
    return mutable_size_of_all<false>(rest, members_of<T>{});
  } else {
    return 0;
  }
}

struct mutable_entry {
  std::size_t comes_back = 0;
  std::size_t taken_off = 0;
};

template <class T, std::size_t Index, class M, class MakeRule, class OffsetOf>
constexpr mutable_entry judge_mutable([[maybe_unused]] rest_kind rest,
                                      std::type_identity<member_entry<M, MakeRule, OffsetOf>> entry) {
  constexpr bool names_mutable = is_of_mutable<OffsetOf>;
  if constexpr (!never_comes_back<rule_from<MakeRule>>) {
    return {.comes_back = mutable_size_of_member<M, names_mutable>()};
  } else if constexpr (names_mutable && enumerable<T> && !decomposable<T>) {
    const bool was_added = is_inner_entry<T, Index, typename decltype(entry)::type>;
    return {.taken_off = was_added ? mutable_size_if_unlisted<M, true>(rest) : 0};
  } else {
    return {.taken_off = mutable_size_if_unlisted<M, names_mutable>(rest)};
  }
}

template <class T, std::size_t Index, class Base>
constexpr mutable_entry judge_mutable(rest_kind, std::type_identity<base_entry<Base>>) {
  return {.comes_back = mutable_size<Base>};
}

template <class T, std::size_t Index, class Other>
constexpr mutable_entry judge_mutable(rest_kind, std::type_identity<Other>) {
  return {};
}

template <class T, class... Entries, std::size_t... Index>
constexpr std::size_t mutable_size_with_entries(type_list<Entries...>, std::index_sequence<Index...>) {
  constexpr rest_kind rest = rest_in(type_list<Entries...>{});
  std::size_t size = 0;
  if constexpr (rest != rest_kind::nothing) size = mutable_size_without_entries<T>(rest);
  std::size_t listed = 0;
  for (const mutable_entry entry : {detail::judge_mutable<T, Index>(rest, std::type_identity<Entries>{})...}) {
    size -= entry.taken_off < size ? entry.taken_off : size;
    listed += entry.comes_back;
  }
  return size > listed ? size : listed;
}

template <class T>
constexpr std::size_t find_mutable_size() {
  if constexpr (!std::is_class_v<T>) {
    return 0;
  } else if constexpr (inline_container<T>) {
    return mutable_size_of_all<false>(rest_kind::nested, typename adapter_of<T>::held{});
  } else if constexpr (requires { typename T::ferry_value; }) {
    return mutable_size<typename T::ferry_value>;
  } else if constexpr (described<T>) {
    return mutable_size_with_entries<T>(entries_of<T>{}, std::make_index_sequence<entries_of<T>::size>{});
  } else if constexpr (container<T> || is_known_plain<T>()) {
    return 0;
  } else {
    return mutable_size_without_entries<T>(rest_kind::nested);
  }
}

}  // namespace ferry::detail
