// Judges a description at compile time: whether each rule fits, no member is listed twice, and none is missing.
#pragma once

#include <ferry/detail/describe/entries.hpp>
#include <ferry/detail/describe/entry_names.hpp>
#include <ferry/detail/describe/member_coverage.hpp>
#include <ferry/detail/describe/member_errors.hpp>
#include <ferry/detail/describe/member_kinds.hpp>
#include <ferry/detail/describe/rule_reads.hpp>

#include <array>
#include <cstddef>
#include <string_view>
#include <type_traits>

namespace ferry::detail {

struct entry_summary {
  facts what = {};
  std::size_t trailing_offset = no_offset;  ///< known only for a flexible array member
};

template <class T, class Element = nested_rule>
constexpr facts described_facts();

template <class T, class M, class MakeRule, class OffsetOf>
constexpr entry_summary summarise(std::type_identity<member_entry<M, MakeRule, OffsetOf>>) {
  using bound = binding<slot_type<M>, rule_from<MakeRule>, place<>>;
  if constexpr (requires { bound::outside_object; }) {
    return {bound::what, member_entry<M, MakeRule, OffsetOf>::template offset_in<T>()};
  } else {
    return {bound::what};
  }
}

template <class T, class Base>
constexpr entry_summary summarise(std::type_identity<base_entry<Base>>) {
  if constexpr (!std::is_base_of_v<Base, T> || std::is_same_v<Base, T>) {
    return {mistake_if(true, mistake::not_a_base)};
  } else if constexpr (container<Base>) {
    return {binding<Base, nested_rule, place<>>::what};
  } else {
    return {described_facts<Base>()};
  }
}

template <class T, bool IsReference, class GetPointer, class MakeRule>
constexpr entry_summary summarise(std::type_identity<hidden_entry<IsReference, GetPointer, MakeRule>>) {
  using pointer = typename hidden_entry<IsReference, GetPointer, MakeRule>::pointer;
  return {binding<pointer, rule_from<MakeRule>, place<>>::what | facts{.data_dependent = true, .dynamic = true}};
}

template <class T, rest_kind Rest>
constexpr entry_summary summarise(std::type_identity<rest_entry<Rest>>) {
  return {mistake_if(Rest == rest_kind::skip && !enumerable<T>, mistake::rest_of_class)};
}

template <class T>
constexpr entry_summary summarise(std::type_identity<end_of_entries>) {
  return {};
}

struct description_check {
  facts what = {};
  std::string_view misfit = {};    ///< the listed member whose rule does not fit
  std::string_view repeated = {};  ///< a member that is listed twice
  bool lacks_pointer = false;
  bool lacks_opaque = false;
  bool unlisted_misfit = false;  ///< `what.problem` is that of an unlisted member
  bool trusted = false;          ///< the compiler cannot tell what the unlisted bytes hold
  std::size_t extent = no_offset;
};

template <class T, class Element, class... Entries>
constexpr description_check judge_entries(type_list<Entries...>) {
  description_check result;
  if constexpr (described<T>) {
    const entry_summary entries[] = {summarise<T>(std::type_identity<Entries>{})...};
    constexpr auto& names = ::ferry_description<T>::ferry_names;
    result.repeated = find_repeated(names);
    for (std::size_t index = 0; index != sizeof...(Entries); ++index) {
      const entry_summary& entry = entries[index];
      if (result.what.problem == mistake::none && entry.what.problem != mistake::none) result.misfit = names[index];
      result.what = result.what | entry.what;
      result.what.reads_through_pointers |= pointer_rules_of<T>[index];
      if (entry.trailing_offset != no_offset && entry.trailing_offset != 0) result.extent = entry.trailing_offset;
    }
    const bool element_is_used = std::is_same_v<Element, nested_rule> || any_of({was_given_element<Entries>...});
    result.what = mistake_if(!element_is_used, mistake::not_a_sequence) | result.what |
                  mistake_if(count_true({rest_given_by<Entries> != rest_kind::nested...}) > 1, mistake::two_rests);
  }
  return result;
}

template <class T, class Element>
constexpr description_check judge() {
  using entries = entries_of<T, Element>;
  description_check result = judge_entries<T, Element>(entries{});
  if constexpr (rest_in(entries{}) != rest_kind::nothing) {
    result.trusted = !enumerable<T>;
    if constexpr (aggregate_class<T>) {
      using covered = member_coverage<T, entries>;
      constexpr bool vouches = described<T> && entries::size == 1;
      const bool sound = result.what.problem == mistake::none && result.repeated.empty();
      result.lacks_opaque = sound && covered::lacks_opaque && !vouches;
      result.lacks_pointer = sound && !result.lacks_opaque && covered::lacks_pointer;
      result.trusted |= covered::parts_of_classes != 0 || covered::parts_of_unions != 0 || covered::opaque > 0;
      if constexpr (enumerable<T>) {
        const facts unlisted = all_treated_facts<typename covered::treatment>(members_of<T>{});
        result.unlisted_misfit = sound && unlisted.problem != mistake::none;
        result.what = result.what | unlisted;
      }
    }
  }
  result.what.has_unlisted |= result.trusted;
  result.what.eager = false;
  return result;
}

template <class T, class Element = nested_rule>
struct check_of {
  static constexpr description_check value = judge<T, Element>();
};

/// Gives the error that names the unlisted member which is at fault, if one is. Its return type is deduced, as are
/// those that it calls, so that this error comes before the caller's.
template <class T, class Element>
constexpr auto name_unlisted_mistake() {
  constexpr description_check check = check_of<T, Element>::value;
  if constexpr (check.lacks_pointer || check.lacks_opaque || check.unlisted_misfit) {
    using entries = entries_of<T, Element>;
    constexpr member_kind kind = check.unlisted_misfit ? member_kind::holder
                                 : check.lacks_opaque  ? member_kind::opaque
                                                       : member_kind::pointer;
    name_member_at_fault<T, T, entries, typename member_coverage<T, entries>::treatment, kind>();
  }
}

template <class T>
constexpr void report_inferred() {
  name_unlisted_mistake<T, nested_rule>();
  FERRY_DETAIL_REFUSE_MISTAKES(check_of<T>::value.what.problem, "a member of a struct with no description")
  static_assert(!check_of<T>::value.lacks_pointer,
                "ferry: a reachable struct holds a raw pointer or a reference, and has no description; write "
                "FERRY_DESCRIBE(Struct, (member, rule)...) before its first use");
  static_assert(!check_of<T>::value.lacks_opaque,
                "ferry: a reachable struct holds a union, or a class whose members cannot be enumerated, that has no "
                "description; write FERRY_DESCRIBE(Class) if that holds no pointer, else describe it or skip() it");
}

template <class T>
constexpr void demand_description() {
  refuse_class<T>();
  static_assert(!std::is_union_v<T>,
                "ferry: a reachable union has no description; write FERRY_DESCRIBE(Union) if it holds no pointer, or "
                "give the member that holds it custom() or keep()");
  static_assert(std::is_union_v<T>,
                "ferry: a reachable class has members that cannot be enumerated, and no description; write "
                "FERRY_DESCRIBE(Class, entries...) with an entry for each pointer, string, container and smart "
                "pointer, and with none only if it holds numbers alone; private ones need FERRY_FRIEND in the class");
}

/// The facts of a class or union that is no container. Mistakes are reported here, so the result is free of them.
template <class T, class Element>
constexpr facts described_facts() {
  if constexpr (described<T> || kind_of<T> == member_kind::aggregate) {
    if constexpr (described<T>) {
      name_unlisted_mistake<T, Element>();
      ::ferry_description<T>::template ferry_report<check_of<T, Element>>();
    } else {
      report_inferred<T>();
    }
    facts what = check_of<T, Element>::value.what;
    what.problem = mistake::none;
    return what;
  } else {
    if constexpr (!plain<T>) demand_description<T>();
    return {};
  }
}

template <class T, class Rule>
constexpr type_facts type_facts_of() {
  if constexpr (described<T>) {
    constexpr description_check check = check_of<T, element_given_by<Rule>>::value;
    if (check.extent != no_offset) return {check.extent, check.extent, check.trusted};
    return {sizeof(T), data_size_of<T>(), check.trusted};
  } else {
    return {sizeof(T), data_size_of<T>(), false};
  }
}

}  // namespace ferry::detail
