// Tells which rules of a description may read through a pointer.
//
// `pull` and `fetch` run rules on copies. Most rules, such as `array(self.n)`, read only `self` and `outer`, and then
// nothing else need be copied first. The compiler cannot be asked what an expression reads, so that is judged from its
// text, and from the types of the members that it names: a reference, or a string's `==`, follows a pointer that the
// text does not show. A false alarm costs only time.
#pragma once

#include <ferry/detail/describe/entries.hpp>
#include <ferry/detail/describe/entry_names.hpp>
#include <ferry/detail/describe/member_kinds.hpp>
#include <ferry/detail/describe/member_names.hpp>
#include <ferry/detail/describe/rule_text.hpp>

#include <array>
#include <cstddef>
#include <string_view>
#include <type_traits>
#include <utility>

namespace ferry::detail {

/// Whether the rule uses a member of `T`, at any depth, that may follow a pointer unseen.
template <class T>
constexpr bool uses_indirect_member(std::string_view rule);

/// An array's name is an address, as `&` gives.
template <class M>
concept may_be_indirect =
    std::is_reference_v<M> || c_array_type<M> || (!plain<M> && kind_of<M> != member_kind::pointer);

template <class M>
constexpr bool is_indirect_use(std::string_view rule, std::string_view member) {
  if constexpr (std::is_reference_v<M> || c_array_type<M> || container<innermost<M>>) {
    return uses_member(rule, member, false);
  } else {
    return uses_member(rule, member, true) || uses_indirect_member<innermost<M>>(rule);
  }
}

struct indirect_member {
  std::string_view name = {};  ///< empty for a base, and if the compiler cannot tell it
  bool (*is_used_by)(std::string_view rule, std::string_view name) = nullptr;
};

/// The first `size` of them. Most types have none, so that their rules cost nothing more.
template <std::size_t Most>
struct indirect_members {
  template <class M>
  constexpr void add(std::string_view name) {
    all[size++] = {name, &is_indirect_use<M>};
  }

  [[nodiscard]] constexpr bool is_any_used_by(std::string_view rule) const {
    for (std::size_t index = 0; index != size; ++index) {
      if (all[index].is_used_by(rule, all[index].name)) return true;
    }
    return false;
  }

  indirect_member all[Most + 1] = {};
  std::size_t size = 0;
};

template <class Entry, class Found>
constexpr bool add_if_indirect_entry([[maybe_unused]] Found& found, [[maybe_unused]] std::string_view name) {
  if constexpr (requires { requires may_be_indirect<typename Entry::member>; }) {
    found.template add<typename Entry::member>(last_name_in(name));
  } else if constexpr (requires { typename Entry::base; }) {
    found.template add<typename Entry::base>({});
  }
  return true;
}

template <class T>
inline constexpr auto indirect_entries_of = []<class... Entries>(type_list<Entries...>) {
  indirect_members<sizeof...(Entries)> found;
  std::size_t index = 0;
  static_cast<void>(all_of({add_if_indirect_entry<Entries>(found, entry_name<T>(index++))...}));
  return found;
}(entries_of<T>{});

/// A reference travels only if it has an entry.
template <class T, std::size_t Index, class M, class Found>
constexpr bool add_if_indirect_member([[maybe_unused]] Found& found) {
  if constexpr (!std::is_reference_v<M> && may_be_indirect<M>) found.template add<M>(member_name<T, Index>);
  return true;
}

template <class T>
inline constexpr auto indirect_members_of =
    []<class... Members, std::size_t... Index>(type_list<Members...>, std::index_sequence<Index...>) {
      indirect_members<sizeof...(Members)> found;
      static_cast<void>(all_of({add_if_indirect_member<T, Index, Members>(found)...}));
      return found;
    }(members_of<T>{}, std::make_index_sequence<members_of<T>::size>{});

template <class T>
constexpr bool uses_indirect_member([[maybe_unused]] std::string_view rule) {
  bool is_used = false;
  if constexpr (described<T>) is_used = indirect_entries_of<T>.is_any_used_by(rule);
  if constexpr (enumerable<T>) is_used = is_used || indirect_members_of<T>.is_any_used_by(rule);
  return is_used;
}

/// Each rule is a constant of its own, to keep 500 of them within the compiler's step limit.
template <class T, std::size_t Index>
inline constexpr bool is_pointer_rule = [] {
  constexpr std::string_view rule = ::ferry_description<T>::ferry_rules[Index];
  if constexpr (shows_read_through_pointer(rule)) {
    return true;
  } else if constexpr (rule.find('.') == std::string_view::npos) {
    return false;
  } else {
    return uses_indirect_member<T>(rule);
  }
}();

/// Says for each entry of a described type whether its rule may read through a pointer.
template <class T>
inline constexpr auto pointer_rules_of = []<std::size_t... Index>(std::index_sequence<Index...>) {
  return std::array<bool, sizeof...(Index)>{is_pointer_rule<T, Index>...};
}(std::make_index_sequence<entry_count<T> + 1>{});

}  // namespace ferry::detail
