// Judges a description at compile time: whether each rule fits, no member is listed twice, and none is missing.
#pragma once

#include <ferry/detail/describe/entries.hpp>
#include <ferry/detail/describe/entry_names.hpp>
#include <ferry/detail/describe/member_counts.hpp>
#include <ferry/detail/describe/rest.hpp>

#include <array>
#include <cstddef>
#include <string_view>
#include <type_traits>

namespace ferry::detail {

inline constexpr std::size_t no_offset = ~std::size_t{0};

struct entry_summary {
  facts what = {};
  member_counts covers = {};
  bool covers_rest = false;
  std::size_t offset = no_offset;           ///< known only where members may share a union
  std::size_t trailing_offset = no_offset;  ///< known only for a flexible array member
};

template <class T>
constexpr facts described_facts();

template <class M>
struct innermost {
  using type = bare<M>;
};
template <c_array_type M>
struct innermost<M> : innermost<typename c_array<M>::element> {};

template <class T, class M, class MakeRule, class OffsetOf>
constexpr entry_summary summarise(std::type_identity<member_entry<M, MakeRule, OffsetOf>>) {
  if constexpr (std::is_reference_v<M>) {
    return {.what = fault_if(true, fault::reference_member)};
  } else {
    using bound = binding<M, rule_from<MakeRule>, place<>>;
    entry_summary summary{.what = bound::what, .covers = counts_of<M>};
    if constexpr (requires { bound::outside_object; }) {
      summary.trailing_offset = std::invoke_result_t<OffsetOf, T*>::value;
      if (size_of_member<M>() == 0) summary.covers = {};  // the member counts does not see these
    } else if constexpr (counts_of_members<T>().unions > 0) {
      // A member of an anonymous union stands for that union, whatever its own type.
      if constexpr (std::is_standard_layout_v<T>) summary.offset = std::invoke_result_t<OffsetOf, T*>::value;
      if (plain<M> || !has_visible_member<T, typename innermost<M>::type>()) summary.covers = {.opaque = 1};
    }
    return summary;
  }
}

template <class T, class Base>
constexpr entry_summary summarise(std::type_identity<base_entry<Base>>) {
  if constexpr (!std::is_base_of_v<Base, T> || std::is_same_v<Base, T>) {
    return {.what = fault_if(true, fault::not_a_base)};
  } else if constexpr (container<Base>) {
    return {.what = binding<Base, nested_rule, place<>>::what, .covers = counts_of<Base>};
  } else {
    return {.what = described_facts<Base>(), .covers = counts_of<Base>};
  }
}

template <class T, class GetPointer, class MakeRule>
constexpr entry_summary summarise(std::type_identity<hidden_entry<GetPointer, MakeRule>>) {
  using pointer = typename hidden_entry<GetPointer, MakeRule>::pointer;
  return {.what = binding<pointer, rule_from<MakeRule>, place<>>::what | facts{.data_dependent = true, .dynamic = true},
          .covers = {.opaque = 1}};
}

template <class T, bool Skip>
constexpr entry_summary summarise(std::type_identity<rest_entry<Skip>>) {
  return {.what = fault_if(!enumerable<T> || (Skip && !can_make_specimen<T>()), fault::rest_of_class),
          .covers_rest = true};
}

template <class T>
constexpr entry_summary summarise(std::type_identity<end_of_entries>) {
  return {};
}

template <class T, class... Entries>
constexpr auto summarise_all(type_list<Entries...>) {
  return std::array<entry_summary, sizeof...(Entries)>{summarise<T>(std::type_identity<Entries>{})...};
}

struct description_check {
  facts what;
  std::string_view misfit;    ///< the member whose rule does not fit
  std::string_view repeated;  ///< a member that is listed twice
  bool lacks_pointer = false;
  bool lacks_opaque = false;
  std::size_t extent = no_offset;
};

template <class T>
constexpr description_check judge() {
  constexpr auto& names = ::ferry_description<T>::ferry_names;
  constexpr auto entries = summarise_all<T>(entries_of<T>{});
  constexpr member_counts needed = entry_count<T> == 0 && !has_vtable<T> ? counts_of<T> : counts_of_members<T>();

  description_check result{
      .what = {.trusted = !enumerable<T> || (entry_count<T> == 0 && counts_of_members<T>().opaque > 0)},
      .misfit = {},
      .repeated = find_repeated(names)};
  member_counts listed;
  bool covers_rest = false;
  for (std::size_t index = 0; index != entries.size(); ++index) {
    const entry_summary& entry = entries[index];
    if (result.what.problem == fault::none && entry.what.problem != fault::none) result.misfit = names[index];
    result.what = result.what | entry.what;
    result.what.reads_through_pointers |= ::ferry_description<T>::ferry_reads_through_pointers[index];
    if (result.what.problem == fault::none && std::string_view(names[index]).find('[') != std::string_view::npos) {
      result.what.problem = fault::element_designator;
    }
    if (entry.trailing_offset != no_offset && entry.trailing_offset != 0) result.extent = entry.trailing_offset;
    covers_rest = covers_rest || entry.covers_rest;
    bool shares_union = false;
    for (std::size_t earlier = 0; entry.offset != no_offset && earlier != index; ++earlier) {
      shares_union = shares_union || entries[earlier].offset == entry.offset;
    }
    if (!shares_union) listed = listed + entry.covers;
  }
  result.what.eager = false;
  const int missing = covers_rest ? (needed.total() - needed.pointers) - (listed.total() - listed.pointers)
                                  : needed.total() - listed.total();
  const bool sound = result.what.problem == fault::none && result.repeated.empty();
  result.lacks_opaque = sound && missing > 0 && listed.opaque < needed.opaque;
  result.lacks_pointer = sound && missing > 0 && !result.lacks_opaque;
  return result;
}

template <class T>
struct check_of {
  static constexpr description_check value = judge<T>();
};

/// Declared and never defined, so that the compiler's message carries the name of the type.
template <class T>
struct needs_FERRY_DESCRIBE;

template <class T>
constexpr void demand_description() {
  static_assert(!std::is_union_v<T>,
                "ferry: a reachable union has no description; write FERRY_DESCRIBE(Union) if it holds no pointer, or "
                "give the member that holds it custom() or keep()");
  static_assert(std::is_union_v<T> || enumerable<T>,
                "ferry: a reachable class has members that cannot be enumerated, and no description; write "
                "FERRY_DESCRIBE(Class, entries...), with no entries if it holds no pointer, or FERRY_HIDDEN for one "
                "that is private to another's class");
  static_assert(!enumerable<T>,
                "ferry: a reachable struct holds a pointer, a union or a class, and has no description; write "
                "FERRY_DESCRIBE(Struct, (member, rule)...) before its first use");
  // As an ordinary statement it would make the description check no constant, and each assertion on that another error.
  static_assert(sizeof(needs_FERRY_DESCRIBE<T>) != 0);
}

/// The facts of a type that needs a description. Faults are reported here, so the result is free of them.
template <class T>
constexpr facts described_facts() {
  if constexpr (described<T>) {
    ::ferry_description<T>::template ferry_report<check_of<T>>();
    facts what = check_of<T>::value.what;
    what.problem = fault::none;
    return what;
  } else {
    if constexpr (!plain<T>) demand_description<T>();
    return {};
  }
}

template <class T>
constexpr std::size_t extent_of() {
  if constexpr (described<T>) {
    if (check_of<T>::value.extent != no_offset) return check_of<T>::value.extent;
  }
  return sizeof(T);
}

}  // namespace ferry::detail
