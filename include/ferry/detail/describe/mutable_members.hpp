// Finds the types of which even a const object may change, because a member that travels is `mutable`.
//
// Such a member is the one that is not const when it is named in a const object. An entry names it so, and so does a
// structured binding.
#pragma once

#include <ferry/detail/describe/entries.hpp>
#include <ferry/detail/describe/member_kinds.hpp>
#include <ferry/detail/describe/members.hpp>
#include <ferry/detail/describe/type_lists.hpp>

#include <type_traits>

namespace ferry::detail {

template <class... Types>
constexpr bool any_has_mutable_member(type_list<Types...>) {
  return any_of({has_mutable_member<Types>...});
}

template <class... Types>
type_list<const Types...> all_const(type_list<Types...>);

/// The types that the members have in a const `T`. Without a structured binding all look const.
template <class T>
constexpr auto members_when_const() {
  if constexpr (decomposable<T>) {
    return typename decltype(decompose(std::declval<const T&>(), take_addresses{}))::types{};
  } else if constexpr (enumerable<T>) {
    return decltype(all_const(members_of<T>{})){};
  } else {
    return type_list<>{};
  }
}

/// Whether a member that no entry lists is sent.
template <class M>
constexpr bool travels_unlisted(rest_kind rest) {
  if (rest == rest_kind::skip) return plain<M> || kind_of<M> == member_kind::aggregate;
  return rest != rest_kind::nothing;
}

/// Counts the members that may change, given the types that they have in a const object.
template <class... Members>
constexpr int count_changeable([[maybe_unused]] rest_kind rest, type_list<Members...>) {
  return count_true({((is_mutable<Members> || has_mutable_member<Members>) && travels_unlisted<Members>(rest))...});
}

enum class change_in_entry { none, travels, is_skipped };

template <class M, class MakeRule, class OffsetOf>
constexpr change_in_entry change_in(rest_kind rest, std::type_identity<member_entry<M, MakeRule, OffsetOf>>) {
  if (!is_of_mutable<OffsetOf> && !has_mutable_member<M>) return change_in_entry::none;
  if (!std::is_same_v<rule_from<MakeRule>, skip_rule>) return change_in_entry::travels;
  return travels_unlisted<M>(rest) ? change_in_entry::is_skipped : change_in_entry::none;
}

template <class Base>
constexpr change_in_entry change_in(rest_kind, std::type_identity<base_entry<Base>>) {
  return has_mutable_member<Base> ? change_in_entry::travels : change_in_entry::none;
}

template <class Other>
constexpr change_in_entry change_in(rest_kind, std::type_identity<Other>) {
  return change_in_entry::none;
}

/// An entry does not say which of the members it names, so those that are skipped are counted off.
template <class T, class... Entries>
constexpr bool find_mutable_member_by(type_list<Entries...>) {
  constexpr rest_kind rest = rest_in(type_list<Entries...>{});
  int changeable = 0;
  if constexpr (rest != rest_kind::nothing) changeable = count_changeable(rest, members_when_const<T>());
  for (const change_in_entry found : {detail::change_in(rest, std::type_identity<Entries>{})...}) {
    if (found == change_in_entry::travels) return true;
    if (found == change_in_entry::is_skipped) --changeable;
  }
  return changeable > 0;
}

template <class T>
constexpr bool find_mutable_member() {
  if constexpr (!std::is_class_v<T>) {
    return false;
  } else if constexpr (inline_container<T>) {
    return any_has_mutable_member(typename adapter_of<T>::held{});
  } else if constexpr (requires { typename T::ferry_value; }) {
    return has_mutable_member<typename T::ferry_value>;
  } else if constexpr (described<T>) {
    return find_mutable_member_by<T>(entries_of<T>{});
  } else if constexpr (container<T> || is_known_plain<T>()) {
    return false;
  } else {
    return find_mutable_member_by<T>(type_list<end_of_entries>{});
  }
}

}  // namespace ferry::detail
