// Compile errors that name a type and a member. The text of a static_assert must be a literal, so each of these is a
// template that is never defined: its name is the cure, and the compiler prints its arguments.
#pragma once

#include <ferry/detail/describe/aggregate_members.hpp>
#include <ferry/detail/describe/entries.hpp>
#include <ferry/detail/describe/entry_names.hpp>
#include <ferry/detail/describe/fixed_text.hpp>
#include <ferry/detail/describe/member_names.hpp>
#include <ferry/detail/describe/names_by_offset.hpp>

#include <cstddef>
#include <string_view>
#include <type_traits>
#include <utility>

namespace ferry::detail {

template <class T>
struct write_FERRY_DESCRIBE_for;

template <class Struct, class MemberType, auto... Member>
struct write_FERRY_DESCRIBE_with_a_rule_for;

template <class Struct, class MemberType, auto... Member>
struct write_FERRY_DESCRIBE_with_a_rule_or_skip_for;

template <class Struct, class MemberType, auto... Member>
struct write_FERRY_DESCRIBE_for_the_type_of;

template <class Struct, class AnonymousUnion>
struct write_FERRY_DESCRIBE_with_keep_or_a_rule_for_a_member_of;

template <class T>
constexpr auto refuse_class() {
  static_assert(sizeof(write_FERRY_DESCRIBE_for<T>) != 0);
}

/// The types are deduced, since nvcc would otherwise spell them by ferry's aliases.
template <member_kind Kind, auto... Member, class T, class M>
constexpr auto refuse_member(T*, std::type_identity<M>) {
  if constexpr (Kind == member_kind::pointer) {
    static_assert(sizeof(write_FERRY_DESCRIBE_with_a_rule_for<T, M, Member...>) != 0);
  } else if constexpr (Kind == member_kind::holder) {
    static_assert(sizeof(write_FERRY_DESCRIBE_with_a_rule_or_skip_for<T, M, Member...>) != 0);
  } else if constexpr (std::is_union_v<M> && sizeof...(Member) == 0 && may_be_anonymous<M>()) {
    static_assert(sizeof(write_FERRY_DESCRIBE_with_keep_or_a_rule_for_a_member_of<T, M>) != 0);
  } else {
    static_assert(sizeof(write_FERRY_DESCRIBE_for_the_type_of<T, M, Member...>) != 0);
  }
}

template <class M, class Treatment, member_kind Kind>
constexpr bool can_be_at_fault();

template <class Treatment, member_kind Kind, class... Members>
constexpr bool any_can_be_at_fault(type_list<Members...>) {
  return any_of({can_be_at_fault<innermost<Members>, Treatment, Kind>()...});
}

template <class M, class Treatment, member_kind Kind>
constexpr bool can_be_at_fault() {
  if constexpr (plain<M>) {
    return false;
  } else if constexpr (Treatment::template opens<M>) {
    return any_can_be_at_fault<Treatment, Kind>(members_of<M>{});
  } else {
    return kind_of<M> == Kind &&
           (Kind != member_kind::holder || treated_facts<Treatment, M>().problem != mistake::none);
  }
}

template <class Entry, class M>
constexpr bool lists_type() {
  if constexpr (is_member_entry<Entry>) {
    return std::is_same_v<innermost<typename Entry::member>, M>;
  } else {
    return std::is_same_v<Entry, base_entry<M>>;
  }
}

template <class M, class... Members>
constexpr int count_members_of_type(type_list<Members...>) {
  return count_type<M>(type_list<innermost<Members>...>{});
}

/// Whether the entries of `Described` leave out the member of `T` at `Index`. Without names, its type must tell.
template <class Described, class T, std::size_t Index, class... Entries>
constexpr bool is_left_out(type_list<Entries...>) {
  using member = innermost<type_at<members_of<T>, Index>>;
  if constexpr (member_name<T, Index>.empty()) {
    return count_members_of_type<member>(members_of<T>{}) > count_true({lists_type<Entries, member>()...});
  } else {
    for (std::size_t entry = 0; entry != sizeof...(Entries); ++entry) {
      if (member_in(entry_name<Described>(entry)) == constant_member_name<T, Index>()) return false;
    }
    return true;
  }
}

template <class Base, class... Entries>
constexpr bool any_lies_in(type_list<Entries...>) {
  return any_of({lies_in<Entries, Base>...});
}

template <class Described, class T, class Entries, class Treatment, member_kind Kind, std::size_t Index>
constexpr bool is_at_fault();

template <class Described, class T, class Entries, class Treatment, member_kind Kind, std::size_t... Index>
constexpr std::size_t first_at_fault(std::index_sequence<Index...>) {
  return first_true({is_at_fault<Described, T, Entries, Treatment, Kind, Index>()...});
}

template <class Described, class T, class Entries, class Treatment, member_kind Kind>
inline constexpr std::size_t member_at_fault =
    first_at_fault<Described, T, Entries, Treatment, Kind>(std::make_index_sequence<members_of<T>::size>{});

template <class Described, class T, class Entries, class Treatment, member_kind Kind, std::size_t Index>
constexpr bool is_at_fault() {
  using member = innermost<type_at<members_of<T>, Index>>;
  if constexpr (!can_be_at_fault<member, Treatment, Kind>()) {
    return false;
  } else if constexpr (Index < base_count<T> && Treatment::template opens<member>) {
    return is_left_out<Described, T, Index>(Entries{}) &&
           member_at_fault<Described, member, Entries, Treatment, Kind> != members_of<member>::size;
  } else if constexpr (Index < base_count<T>) {
    return is_left_out<Described, T, Index>(Entries{}) && !any_lies_in<member>(Entries{});
  } else {
    return is_left_out<Described, T, Index>(Entries{});
  }
}

/// Refuses the first leaf of that kind in `T` that the entries of `Described` leave out.
template <class Described, class T, class Entries, class Treatment, member_kind Kind>
constexpr auto name_member_at_fault() {
  constexpr std::size_t index = member_at_fault<Described, T, Entries, Treatment, Kind>;
  if constexpr (index != members_of<T>::size) {
    using member = type_at<members_of<T>, index>;
    constexpr std::string_view name = known_name<T, index>();
    [[maybe_unused]] constexpr T* object = nullptr;
    [[maybe_unused]] constexpr std::type_identity<member> type;
    if constexpr (Treatment::template opens<innermost<member>>) {
      using inner_entries = std::conditional_t<(index < base_count<T>), Entries, type_list<>>;
      name_member_at_fault<Described, innermost<member>, inner_entries, Treatment, Kind>();
    } else if constexpr (name.empty()) {
      refuse_member<Kind>(object, type);
    } else if constexpr (needs_typed_address<T>) {
      refuse_member<Kind, typed_member_address<T, index>()>(object, type);
    } else {
      refuse_member<Kind, fixed_text<name.size() + 1>(name)>(object, type);
    }
  }
}

}  // namespace ferry::detail
