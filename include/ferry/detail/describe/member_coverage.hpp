// Works out at compile time which members of an aggregate its description leaves unlisted.
//
// Members and entries are matched by type, since names cannot always be had. Each is broken into its leaves: the raw
// pointers, holders and opaque types in it. A leaf that occurs more often in the members than in the entries is
// unlisted. Which of several members of one type that is, the `unlisted_table` finds from their addresses.
#pragma once

#include <ferry/detail/describe/data_size.hpp>
#include <ferry/detail/describe/entries.hpp>
#include <ferry/detail/describe/entry_paths.hpp>
#include <ferry/detail/describe/member_kinds.hpp>
#include <ferry/detail/describe/type_lists.hpp>

#include <cstddef>
#include <string_view>
#include <type_traits>
#include <utility>

namespace ferry::detail {

/// An opaque leaf that stands for a member which must be listed.
union must_be_listed {
  void* unknown;
};

/// A leaf that stands for an entry's member where that lies in a class, and so is none of the visible ones of its type.
struct part_of_class {};

/// Goes with an entry for one pointer in a union, which may hold others beside it.
struct part_of_union {};

/// Breaks up only the aggregates that have no description.
struct open_undescribed {
  template <class M>
  static constexpr bool opens = kind_of<M> == member_kind::aggregate;
  static constexpr bool lists_described = false;
};

template <class Opening, class M, bool MustBeListed = false>
constexpr auto list_leaves();

template <class Opening, bool MustBeListed = false, class... Members>
constexpr auto list_all_leaves(type_list<Members...>) {
  return joined<decltype(list_leaves<Opening, innermost<Members>, MustBeListed>())...>{};
}

template <class Opening, class M, bool MustBeListed>
constexpr auto list_leaves() {
  if constexpr (plain<M>) {
    return type_list<>{};
  } else if constexpr (Opening::template opens<M>) {
    return list_all_leaves<Opening, (MustBeListed || (described<M> && Opening::lists_described))>(members_of<M>{});
  } else {
    return type_list<std::conditional_t<MustBeListed && kind_of<M> == member_kind::holder, must_be_listed, M>>{};
  }
}

template <member_kind Kind, class... Leaves>
constexpr int count_kind(type_list<Leaves...>) {
  return count_true({kind_of<Leaves> == Kind...});
}

template <class... Leaves>
constexpr int count_opaque_classes(type_list<Leaves...>) {
  return count_true({(kind_of<Leaves> == member_kind::opaque && !std::is_union_v<Leaves>)...});
}

template <class... Leaves>
constexpr bool any_is_union(type_list<Leaves...>) {
  return any_of({std::is_union_v<Leaves>...});
}

/// An entry that keeps a number on the host, or says that it is an address.
template <class Entry, class M = typename Entry::member, class Rule = rule_from<decltype(Entry::make_rule)>>
concept takes_number_out =
    plain<M> && (std::is_same_v<Rule, skip_rule> || requires { binding<M, Rule, place<>>::takes_integer; });

template <class Entry>
concept host_number_entry = is_member_entry<Entry> && takes_number_out<Entry>;

template <class... Entries>
constexpr bool any_host_number(type_list<Entries...>) {
  return any_of({host_number_entry<Entries>...});
}

template <class T>
struct skip_host_numbers {
  template <class... Entries>
  void operator()(const Entries&... entries) const {
    std::size_t index = 0;
    [[maybe_unused]] const bool done[] = {(add(entries, index++), true)...};
  }

  template <class Entry>
  void add([[maybe_unused]] const Entry& entry, [[maybe_unused]] std::size_t index) const {
    if constexpr (host_number_entry<Entry>) {
      using M = typename Entry::member;
      table.add({&tag_of<T>, entry_name<T>(index), index + 1, 0, size_of_member<M>(), data_size_of<M>(), false,
                 &run_unlisted<M, skip_rule>},
                entry.slot);
    }
  }

  unlisted_table& table;
};

/// FERRY_SKIP_REST leaves a struct its plain members, unless only its description can tell what it holds.
struct open_for_skipping {
  template <class M>
    requires(described<M> && any_host_number(entries_of<M>{}))
  static void add_numbers(unlisted_table& table, const M* object) {
    use_entries(*object, skip_host_numbers<M>{table}, nested_rule{});
  }

  template <class M>
  static constexpr bool opens = [] {
    if constexpr (described<M> && enumerable<M>) {
      using leaves = decltype(list_all_leaves<open_undescribed>(members_of<M>{}));
      return (leaves::size != 0 || any_host_number(entries_of<M>{})) && count_kind<member_kind::opaque>(leaves{}) == 0;
    } else {
      return kind_of<M> == member_kind::aggregate;
    }
  }();
  static constexpr bool lists_described = false;
};

template <class T, std::size_t Index>
inline constexpr entry_path path_of_entry(entry_name<T>(Index));

/// The entry of `T` at `Index`, whose member is an `M`.
template <std::size_t Index, class M>
struct inner_entry {};

template <class T, class Through, std::size_t... Index, class... M>
constexpr bool any_may_pass_through(type_list<inner_entry<Index, M>...>) {
  return any_of({may_name_visible<T, M, Through>(path_of_entry<T, Index>)...});
}

/// An entry may name a member of a base, or of a member, as in `part.data`. It then replaces the description of that
/// base or member, so all the rest of that must be listed too.
template <class T, class InnerEntries>
struct open_for_entries {
  template <class M>
  static constexpr bool opens = [] {
    if constexpr (described<M> && aggregate_class<M>) {
      return any_may_pass_through<T, M>(InnerEntries{});
    } else {
      return kind_of<M> == member_kind::aggregate;
    }
  }();
  static constexpr bool lists_described = true;
};

template <class... Bases>
struct with_bases : Bases... {};

template <class... Bases>
constexpr std::size_t end_of_bases(type_list<Bases...>) {
  return data_size_of<with_bases<Bases...>>();
}

template <class T, class Entry>
concept inherited_entry = is_member_entry<Entry> && (base_count<T> != 0) &&
                          (Entry::template offset_in<T>() < end_of_bases(probed_bases<T>{}));

template <class T, std::size_t Index>
concept dotted_entry = (std::string_view(entry_name<T>(Index)).find('.') != std::string_view::npos);

template <class T, std::size_t Index, class Entry>
concept is_inner_entry = is_member_entry<Entry> && (inherited_entry<T, Entry> || dotted_entry<T, Index>);

template <class T, std::size_t Index, class Entry>
constexpr auto list_if_inner(std::type_identity<Entry>) {
  if constexpr (is_inner_entry<T, Index, Entry>) {
    return type_list<inner_entry<Index, innermost<typename Entry::member>>>{};
  } else {
    return type_list<>{};
  }
}

template <class T, class... Entries, std::size_t... Index>
constexpr auto choose_opening(type_list<Entries...> entries, std::index_sequence<Index...>) {
  if constexpr (rest_in(decltype(entries){}) == rest_kind::skip) {
    return open_for_skipping{};
  } else {
    using inner = joined<decltype(list_if_inner<T, Index>(std::type_identity<Entries>{}))...>;
    return std::conditional_t<inner::size == 0, open_undescribed, open_for_entries<T, inner>>{};
  }
}

template <class T, class Entry>
constexpr std::size_t offset_of_entry(std::type_identity<Entry>) {
  if constexpr (is_member_entry<Entry> && std::is_standard_layout_v<T>) {
    return Entry::template offset_in<T>();
  } else {
    return no_offset;
  }
}

template <class T, class... Entries>
inline constexpr std::size_t entry_offsets[] = {offset_of_entry<T>(std::type_identity<Entries>{})...};

/// Whether an earlier entry has the offset of that one, and so stands for the same union.
template <class T, class... Entries>
constexpr bool shares_union(type_list<Entries...>, std::size_t index) {
  const std::size_t* const offsets = entry_offsets<T, Entries...>;
  for (std::size_t earlier = 0; earlier != index; ++earlier) {
    if (offsets[earlier] == offsets[index] && offsets[index] != no_offset) return true;
  }
  return false;
}

template <class Entry, class Base>
concept lies_in = (Entry::template offset_in<Base>() != no_offset);

template <class Entry, class... Bases>
constexpr bool lies_in_base_class(type_list<Bases...>) {
  return any_of({(!aggregate_class<Bases> && lies_in<Entry, Bases>)...});
}

/// Whether the entry names an `M` in a base or member whose own members cannot be enumerated. Where it is not sure to
/// enter one, a union may hold the `M` instead.
template <class T, bool HasUnion, std::size_t Index, class Entry, class M>
concept names_part_of_class =
    !plain<M> && ((inherited_entry<T, Entry> && lies_in_base_class<Entry>(probed_bases<T>{})) ||
                  (is_inner_entry<T, Index, Entry> && !may_name_visible<T, M>(path_of_entry<T, Index>) &&
                   (!HasUnion || !path_within_class<T>(path_of_entry<T, Index>).empty())));

template <class Entry, class Other, class... Bases>
constexpr bool share_base_class(type_list<Bases...>) {
  return any_of({(!aggregate_class<Bases> && lies_in<Entry, Bases> && lies_in<Other, Bases>)...});
}

/// Whether the entry at `Earlier` is sure to name a part of the same class as the one at `Index` does.
template <class T, std::size_t Index, class Entry, std::size_t Earlier, class Other>
constexpr bool is_in_same_class() {
  if constexpr (Earlier >= Index || !is_member_entry<Other>) {
    return false;
  } else if constexpr (plain<innermost<typename Other::member>>) {
    return false;
  } else if constexpr (inherited_entry<T, Entry> && share_base_class<Entry, Other>(probed_bases<T>{})) {
    return true;
  } else {
    const std::string_view name = entry_name<T>(Index);
    const std::size_t inside = path_within_class<T>(path_of_entry<T, Index>).size();
    return inside != 0 && std::string_view(entry_name<T>(Earlier)).starts_with(name.substr(0, name.size() - inside));
  }
}

template <class T, std::size_t Index, class Entry, class... Others, std::size_t... Earlier>
constexpr bool shares_class(type_list<Others...>, std::index_sequence<Earlier...>) {
  return any_of({is_in_same_class<T, Index, Entry, Earlier, Others>()...});
}

template <class T, class... Members>
constexpr bool has_union_at(type_list<Members...>, std::size_t offset) {
  std::size_t index = 0;
  for (const bool is_union : {(std::is_union_v<Members> && kind_of<Members> == member_kind::opaque)...}) {
    if (is_union && natural_offset<T>(type_list<Members...>{}, index) == offset) return true;
    ++index;
  }
  return false;
}

/// `keep()` and a condition speak for all that a union may hold.
template <class Entry, class M, class Rule = rule_from<decltype(Entry::make_rule)>>
concept covers_whole_union = std::is_same_v<Rule, keep_rule> || binding<M, Rule, place<>>::what.dynamic;

/// Whether an entry for an `M` is taken to be for a member of a union. Where neither its name nor its offset tells, its
/// rule does: a number has a use for `keep()`, or for a condition, only in a union.
template <class T, std::size_t Index, class Entry, class M>
concept stands_for_union = (!may_name_visible<T, M>(path_of_entry<T, Index>)) ||
                           ((base_count<T> == 0) && has_union_at<T>(members_of<T>{}, Entry::template offset_in<T>())) ||
                           (plain<M> && covers_whole_union<Entry, M>);

template <class Entry, class Other>
concept lies_in_base_of_entry = lies_in<Entry, typename Other::base>;

/// Whether a FERRY_BASE already accounts for the entry's member.
template <class T, class Entry, class... Entries>
constexpr bool is_in_listed_base(type_list<Entries...>) {
  if constexpr (inherited_entry<T, Entry>) {
    return any_of({lies_in_base_of_entry<Entry, Entries>...});
  } else {
    return false;
  }
}

/// Whether the entry takes the place of one in the description of a base or member.
template <class T, class Opening, std::size_t Index, class Entry, class M>
concept replaces_entry = Opening::lists_described && is_inner_entry<T, Index, Entry> &&
                         (may_name_visible<T, M, any_described>(path_of_entry<T, Index>));

/// The leaves that the entry at `Index` accounts for.
template <class T, class Opening, bool HasUnion, class Entries, std::size_t Index, class Entry>
constexpr auto list_covered_leaves(std::type_identity<Entry>) {
  if constexpr (!is_member_entry<Entry>) {
    if constexpr (requires { typename Entry::base; }) {
      return list_leaves<Opening, typename Entry::base>();
    } else {
      return type_list<>{};
    }
  } else {
    using member = innermost<typename Entry::member>;
    using leaves = decltype(list_leaves<Opening, member, replaces_entry<T, Opening, Index, Entry, member>>());
    if constexpr (size_of_member<typename Entry::member>() == 0) {
      return type_list<>{};  // a flexible array is not among the members
    } else if constexpr (is_in_listed_base<T, Entry>(Entries{})) {
      return type_list<>{};
    } else if constexpr (std::is_reference_v<member> && !has_visible_member<T, member>()) {
      return list_leaves<Opening, innermost<std::remove_reference_t<member>>>();  // as `members_of` mistakes it
    } else if constexpr (names_part_of_class<T, HasUnion, Index, Entry, member>) {
      // A class counts once, or its second entry would account for another class.
      constexpr bool is_counted = shares_class<T, Index, Entry>(Entries{}, std::make_index_sequence<Entries::size>{});
      return std::conditional_t<is_counted, type_list<>, type_list<part_of_class>>{};
    } else if constexpr (!HasUnion) {
      return leaves{};
    } else if constexpr (shares_union<T>(Entries{}, Index)) {
      return type_list<>{};
    } else if constexpr (stands_for_union<T, Index, Entry, member>) {
      // A member of an anonymous union stands for all of that.
      return std::conditional_t<covers_whole_union<Entry, member>, type_list<must_be_listed>,
                                type_list<must_be_listed, part_of_union>>{};
    } else {
      return leaves{};
    }
  }
}

template <class T, class Opening, bool HasUnion, class... Entries, std::size_t... Index>
constexpr auto list_all_covered_leaves(type_list<Entries...> entries, std::index_sequence<Index...>) {
  return joined<decltype(list_covered_leaves<T, Opening, HasUnion, decltype(entries), Index>(
      std::type_identity<Entries>{}))...>{};
}

template <class Needed, class Listed, class Leaf>
constexpr bool is_unlisted_holder() {
  if constexpr (kind_of<Leaf> == member_kind::holder) {
    return count_type<Leaf>(Needed{}) > count_type<Leaf>(Listed{});
  } else {
    return false;
  }
}

template <class Listed, class... Needed>
constexpr auto list_unlisted_holders(type_list<Needed...> needed) {
  return joined<
      std::conditional_t<is_unlisted_holder<decltype(needed), Listed, Needed>(), type_list<Needed>, type_list<>>...>{};
}

/// How many types of holder `Listed` has more of than `Needed`.
template <class Needed, class... Listed, std::size_t... Index>
constexpr int count_surplus_holders(type_list<Listed...> listed, std::index_sequence<Index...>) {
  return count_true(
      {(is_unlisted_holder<decltype(listed), Needed, Listed>() && index_of<Listed>(decltype(listed){}) == Index)...});
}

/// The treatment of unlisted members: see aggregate_members.hpp.
template <class Opening, rest_kind Rest, class Holders>
struct unlisted_treatment : Opening {
  using pointer_rule = std::conditional_t<Rest == rest_kind::skip, skip_rule,
                                          std::conditional_t<Rest == rest_kind::keep, keep_rule, void>>;
  using holder_rule = std::conditional_t<Rest == rest_kind::skip, skip_rule, nested_rule>;

  template <class M>
  using rule = std::conditional_t<kind_of<M> == member_kind::pointer, pointer_rule,
                                  std::conditional_t<count_type<M>(Holders{}) != 0, holder_rule, void>>;
  static constexpr bool strict = true;
};

/// `T` is an aggregate. If it is not `enumerable`, only some of what is unlisted is found.
template <class T, class Entries>
struct member_coverage {
  using indices = std::make_index_sequence<Entries::size>;
  using opening = decltype(choose_opening<T>(Entries{}, indices{}));
  using needed = decltype(list_all_leaves<opening>(members_of<T>{}));
  using listed = decltype(list_all_covered_leaves<T, opening, any_is_union(needed{})>(Entries{}, indices{}));
  using treatment = unlisted_treatment<opening, rest_in(Entries{}), decltype(list_unlisted_holders<listed>(needed{}))>;

  static constexpr int pointers =
      count_kind<member_kind::pointer>(needed{}) - count_kind<member_kind::pointer>(listed{});
  static constexpr int opaque = count_kind<member_kind::opaque>(needed{}) - count_kind<member_kind::opaque>(listed{});

  /// The compiler cannot tell what else such a class holds.
  static constexpr int parts_of_classes = count_type<part_of_class>(listed{});
  static constexpr int parts_of_unions = count_type<part_of_union>(listed{});

  static constexpr int classes = count_opaque_classes(needed{}) - count_opaque_classes(listed{});
  /// The opaque leaves that none of those parts can lie in.
  static constexpr int unentered = opaque - (parts_of_classes < classes ? parts_of_classes : classes);

  /// Entries that match no member's type. Each names something in an opaque member, and so accounts for that.
  static constexpr int surplus = (pointers < 0 ? -pointers : 0) + count_hidden(Entries{}) +
                                 count_surplus_holders<needed>(listed{}, std::make_index_sequence<listed::size>{});

  static constexpr bool lacks_opaque = unentered > surplus;
  static constexpr bool lacks_pointer = !lacks_opaque && rest_in(Entries{}) == rest_kind::nested &&
                                        pointers > surplus - (unentered > 0 ? unentered : 0);
};

/// With no entries every holder travels. One treatment for all such structs lets them share their members' code.
struct inferred_treatment : open_undescribed {
  template <class M>
  using rule = std::conditional_t<kind_of<M> == member_kind::holder, nested_rule, void>;
  static constexpr bool strict = true;
};

template <class T>
struct member_coverage<T, type_list<end_of_entries>> {
  using needed = decltype(list_all_leaves<open_undescribed>(members_of<T>{}));
  using treatment = inferred_treatment;

  static constexpr int opaque = count_kind<member_kind::opaque>(needed{});
  static constexpr int parts_of_classes = 0;
  static constexpr int parts_of_unions = 0;
  static constexpr bool lacks_opaque = opaque != 0;
  static constexpr bool lacks_pointer = !lacks_opaque && count_kind<member_kind::pointer>(needed{}) != 0;
};

}  // namespace ferry::detail
