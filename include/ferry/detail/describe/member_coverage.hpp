// Works out at compile time which members of an aggregate its description leaves unlisted.
//
// Members and entries are matched by type, since names cannot always be had. Each is broken into its leaves: the raw
// pointers, holders and opaque types in it. A leaf that occurs more often in the members than in the entries is
// unlisted. Which of several members of one type that is, the `unlisted_table` finds from their addresses.
#pragma once

#include <ferry/detail/describe/data_size.hpp>
#include <ferry/detail/describe/entries.hpp>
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
constexpr bool any_is_union(type_list<Leaves...>) {
  return any_of({std::is_union_v<Leaves>...});
}

/// FERRY_SKIP_REST leaves a struct its plain members, unless only its description can tell what it holds.
struct open_for_skipping {
  template <class M>
  static constexpr bool opens = [] {
    if constexpr (described<M> && enumerable<M>) {
      using leaves = decltype(list_all_leaves<open_undescribed>(members_of<M>{}));
      return leaves::size != 0 && count_kind<member_kind::opaque>(leaves{}) == 0;
    } else {
      return kind_of<M> == member_kind::aggregate;
    }
  }();
  static constexpr bool lists_described = false;
};

template <class M, class... Listed>
constexpr bool has_any_visible_member(type_list<Listed...>) {
  return any_of({has_visible_member<M, Listed>()...});
}

/// An entry may name a member of a base, or of a member, as in `part.data`. It then replaces the description of that
/// base or member, so all the rest of that must be listed too.
template <class T, class Inherited, class Dotted>
struct open_for_entries {
  template <class M>
  static constexpr bool opens = kind_of<M> == member_kind::aggregate ||
                                (described<M> && (has_any_visible_member<M>(Dotted{}) ||
                                                  (std::is_base_of_v<M, T> && has_any_visible_member<M>(Inherited{}))));
  static constexpr bool lists_described = true;
};

template <class... Bases>
struct with_bases : Bases... {};

template <class... Bases>
constexpr std::size_t end_of_bases(type_list<Bases...>) {
  return data_size_of<with_bases<Bases...>>();
}

template <class T, class Entry>
constexpr auto if_inherited(std::type_identity<Entry>) {
  if constexpr (is_member_entry<Entry> && base_count<T> != 0) {
    if constexpr (Entry::template offset_in<T>() < end_of_bases(probed_bases<T>{})) {
      return type_list<innermost<typename Entry::member>>{};
    } else {
      return type_list<>{};
    }
  } else {
    return type_list<>{};
  }
}

template <bool IsDotted, class Entry>
constexpr auto if_dotted(std::type_identity<Entry>) {
  if constexpr (IsDotted) {
    return type_list<innermost<typename Entry::member>>{};
  } else {
    return type_list<>{};
  }
}

template <class T, class... Entries, std::size_t... Index>
constexpr auto choose_opening(type_list<Entries...> entries, std::index_sequence<Index...>) {
  if constexpr (rest_in(decltype(entries){}) == rest_kind::skip) {
    return open_for_skipping{};
  } else {
    using inherited = joined<decltype(if_inherited<T>(std::type_identity<Entries>{}))...>;
    using dotted = joined<decltype(if_dotted < std::string_view(entry_name<T>(Index)).find('.') !=
                                   std::string_view::npos > (std::type_identity<Entries>{}))...>;
    return std::conditional_t<inherited::size + dotted::size == 0, open_undescribed,
                              open_for_entries<T, inherited, dotted>>{};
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

/// Whether an earlier entry has the offset of that one, and so stands for the same union.
template <class T, class... Entries>
constexpr bool shares_union(type_list<Entries...>, std::size_t index) {
  const std::size_t offsets[] = {offset_of_entry<T>(std::type_identity<Entries>{})...};
  for (std::size_t earlier = 0; earlier != index; ++earlier) {
    if (offsets[earlier] == offsets[index] && offsets[index] != no_offset) return true;
  }
  return false;
}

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
    if constexpr (size_of_member<typename Entry::member>() == 0) {
      return type_list<>{};  // a flexible array is not among the members
    } else if constexpr (std::is_reference_v<member> && !has_visible_member<T, member>()) {
      return list_leaves<Opening, innermost<std::remove_reference_t<member>>>();  // as `members_of` mistakes it
    } else if constexpr (!HasUnion) {
      return list_leaves<Opening, member>();
    } else if constexpr (shares_union<T>(Entries{}, Index)) {
      return type_list<>{};
    } else if constexpr (plain<member> || !has_visible_member<T, member>()) {
      return type_list<must_be_listed>{};  // a member of an anonymous union stands for all of that
    } else {
      return list_leaves<Opening, member>();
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

  /// Entries that match no member's type. Each names something in an opaque member, and so accounts for that.
  static constexpr int surplus = (pointers < 0 ? -pointers : 0) + count_hidden(Entries{}) +
                                 count_surplus_holders<needed>(listed{}, std::make_index_sequence<listed::size>{});

  static constexpr bool lacks_opaque = opaque > surplus;
  static constexpr bool lacks_pointer = !lacks_opaque && rest_in(Entries{}) == rest_kind::nested &&
                                        pointers > surplus - (opaque > 0 ? opaque : 0);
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
  static constexpr bool lacks_opaque = opaque != 0;
  static constexpr bool lacks_pointer = !lacks_opaque && count_kind<member_kind::pointer>(needed{}) != 0;
};

}  // namespace ferry::detail
