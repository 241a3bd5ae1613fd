// What the entries of a description become.
//
// FERRY_DESCRIBE makes a function that passes all its entries to a callable. Calling it runs the description; asking
// for its return type with `list_entries` gives their types, from which description_check.hpp checks it. An aggregate
// with no description is treated as one whose description has no entries.
#pragma once

#include <ferry/detail/describe/aggregate_members.hpp>
#include <ferry/detail/describe/binding.hpp>
#include <ferry/detail/describe/member_bindings.hpp>
#include <ferry/detail/describe/open_element.hpp>

#include <cstddef>
#include <type_traits>

namespace ferry::detail {

inline constexpr std::size_t no_offset = ~std::size_t{0};

/// Whether a member is `mutable`, given the type that it has in a const object.
template <class InConst>
inline constexpr bool is_mutable = !std::is_const_v<InConst> && !std::is_reference_v<InConst>;

/// The `OffsetOf` of an entry whose member is mutable.
template <class OffsetOf>
struct of_mutable : OffsetOf {};

template <class OffsetOf>
inline constexpr bool is_of_mutable = false;
template <class OffsetOf>
inline constexpr bool is_of_mutable<of_mutable<OffsetOf>> = true;

/// `OffsetOf` is a generic lambda, so that `offsetof` is compiled only for the few types that need it.
template <class M, class MakeRule, class OffsetOf>
struct member_entry {
  using member = M;

  /// `no_offset` for a member of a virtual base, and for a reference while nvcc's own front end is reading.
  template <class T>
  static constexpr std::size_t offset_in() {
    if constexpr (std::is_void_v<std::invoke_result_t<OffsetOf, T*>>) {
      return no_offset;
    } else {
      return std::invoke_result_t<OffsetOf, T*>::value;
    }
  }

  const std::byte* slot;
  MakeRule make_rule;
};

template <class Entry>
inline constexpr bool is_member_entry = false;
template <class M, class MakeRule, class OffsetOf>
inline constexpr bool is_member_entry<member_entry<M, MakeRule, OffsetOf>> = true;

/// `Named` is the type of the expression `self.member`. The address of a reference is that of its target, so the
/// reference itself is found by its offset.
template <class M, class Named = const M, class T, class MakeRule, class OffsetOf>
member_entry<M, MakeRule,
             std::conditional_t<is_mutable<std::remove_reference_t<Named>> && !std::is_reference_v<M>,
                                of_mutable<OffsetOf>, OffsetOf>>
make_member_entry([[maybe_unused]] const T& self, [[maybe_unused]] const volatile void* member, MakeRule make_rule,
                  OffsetOf) {
  if constexpr (std::is_reference_v<M>) {
    constexpr std::size_t offset = member_entry<M, MakeRule, OffsetOf>::template offset_in<T>();
    if (offset == no_offset) refuse_inherited_reference(tag_of<T>);
    return {detail::bytes_of(__builtin_addressof(self)) + offset, make_rule};
  } else {
    return {bytes_of(member), make_rule};
  }
}

template <class Base>
struct base_entry {
  using base = Base;
};

/// `self` is const, so an accessor's result is const whatever the class holds. Only a reference tells the truth.
template <bool IsReference, class GetPointer, class MakeRule>
struct hidden_entry {
  using target = std::remove_pointer_t<std::decay_t<std::invoke_result_t<GetPointer>>>;
  using pointer = std::conditional_t<IsReference, target, std::remove_const_t<target>>*;
  GetPointer get_pointer;
  MakeRule make_rule;
};

template <bool IsReference, class GetPointer, class MakeRule>
hidden_entry<IsReference, GetPointer, MakeRule> make_hidden_entry(GetPointer get_pointer, MakeRule make_rule) {
  return {get_pointer, make_rule};
}

template <class Entry>
concept is_hidden_entry = requires { typename Entry::pointer; };

template <class... Entries>
constexpr int count_hidden(type_list<Entries...>) {
  return count_true({is_hidden_entry<Entries>...});
}

/// What becomes of the members that are not listed.
enum class rest_kind { nested, skip, keep, nothing };

template <rest_kind Rest>
struct rest_entry {};

template <class Entry>
inline constexpr rest_kind rest_given_by = rest_kind::nested;
template <rest_kind Rest>
inline constexpr rest_kind rest_given_by<rest_entry<Rest>> = Rest;

template <class... Entries>
constexpr rest_kind rest_in(type_list<Entries...>) {
  for (const rest_kind given : {rest_given_by<Entries>...}) {
    if (given != rest_kind::nested) return given;
  }
  return rest_kind::nested;
}

/// Follows the last entry's comma.
struct end_of_entries {};

template <class MakeRule>
using rule_from = std::remove_cvref_t<std::invoke_result_t<const MakeRule&>>;

/// Makes the rule of an entry that has been given an element rule from outside.
template <class MakeRule, class Element>
struct make_with_element {
  auto operator()() const { return with_element(make_rule(), element); }

  const MakeRule& make_rule;
  const Element& element;
};

template <class Entry>
inline constexpr bool was_given_element = false;
template <class M, class MakeRule, class Element, class OffsetOf>
inline constexpr bool was_given_element<member_entry<M, make_with_element<MakeRule, Element>, OffsetOf>> = true;

/// Passes the entries of `T` on to `use`, with `element` in those that leave their element rule open.
template <class T, class Use, class Element>
struct supply_element {
  template <class... Entries>
  auto operator()(const Entries&... entries) const {
    return use(supplied(entries)...);
  }

  template <class Entry>
  const Entry& supplied(const Entry& entry) const {
    return entry;
  }
  template <class M, class MakeRule, class OffsetOf>
    requires takes_element<T, slot_type<M>, rule_from<MakeRule>, Element>
  member_entry<M, make_with_element<MakeRule, Element>, OffsetOf> supplied(
      const member_entry<M, MakeRule, OffsetOf>& entry) const {
    return {entry.slot, {entry.make_rule, element}};
  }

  const Use& use;
  const Element& element;
};

/// A template's description cannot name its instances, so each is noted where it is used.
template <class T>
inline const bool is_use_noted = is_described_in_program<T> = true;

/// Calls `use(entries...)`.
template <class T, class Use, class Element>
auto use_entries([[maybe_unused]] const T& self, const Use& use, [[maybe_unused]] const Element& element) {
  if constexpr (described<T>) static_cast<void>(&is_use_noted<T>);
  if constexpr (!described<T>) {
    return use(end_of_entries{});
  } else if constexpr (std::is_same_v<Element, nested_rule>) {
    return ::ferry_description<T>::ferry_entries(self, use);
  } else {
    return ::ferry_description<T>::ferry_entries(self, supply_element<T, Use, Element>{use, element});
  }
}

struct list_entries {
  template <class... Entries>
  type_list<Entries...> operator()(const Entries&...) const {
    return {};
  }
};

template <class T, class Element = nested_rule>
using entries_of = decltype(use_entries(std::declval<const T&>(), list_entries{}, std::declval<const Element&>()));

/// Empty for an entry that names no member.
template <class T>
constexpr const char* entry_name([[maybe_unused]] std::size_t index) {
  if constexpr (described<T>) {
    return ::ferry_description<T>::ferry_names[index];
  } else {
    return "";
  }
}

}  // namespace ferry::detail
