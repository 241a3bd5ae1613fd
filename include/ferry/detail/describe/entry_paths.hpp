// Follows the name in an entry, such as `part.data`, through the bases and members of an aggregate.
//
// A member whose name cannot be told may have any name, so some answers rest on types alone.
#pragma once

#include <ferry/detail/describe/entry_names.hpp>
#include <ferry/detail/describe/member_kinds.hpp>
#include <ferry/detail/describe/names_by_offset.hpp>

#include <cstddef>
#include <string_view>
#include <type_traits>
#include <utility>

namespace ferry::detail {

/// An entry's name, cut at its first dot.
struct entry_path {
  constexpr explicit entry_path(std::string_view name)
      : first(member_in(name)), rest(name.find('.') == std::string_view::npos ? "" : name.substr(name.find('.') + 1)) {}

  std::string_view first;
  std::string_view rest;
};

/// As a `Through`, stands for every described type.
struct any_described;

/// Whether `path` may name one of the `M`s that are visible in an `Owner`: one in a `Through`, unless that is `void`.
template <class Owner, class M, class Through = void>
constexpr bool may_name_visible(const entry_path& path);

template <class Owner, std::size_t Index>
constexpr bool may_be_called([[maybe_unused]] std::string_view name) {
  if constexpr (plain<type_at<members_of<Owner>, Index>>) {
    return true;
  } else {
    constexpr std::string_view known = known_name<Owner, Index>();
    return known.empty() || known == name;
  }
}

/// `may_name_visible` for the base or member at `Index` alone.
template <class Owner, class M, class Through, std::size_t Index>
constexpr bool may_name_visible_in([[maybe_unused]] const entry_path& path) {
  using member = innermost<type_at<members_of<Owner>, Index>>;
  constexpr bool passes = std::is_same_v<Through, any_described> ? described<member> : std::is_same_v<member, Through>;
  using still_through = std::conditional_t<passes, void, Through>;
  if constexpr (!std::is_same_v<member, M> && !has_visible_member<member, M>()) {
    return false;
  } else if constexpr (Index < base_count<Owner>) {
    return may_name_visible<member, M, still_through>(path);
  } else {
    if constexpr (may_be_anonymous<member>()) {
      if (may_name_visible<member, M, Through>(path)) return true;
    }
    if (!may_be_called<Owner, Index>(path.first)) return false;
    return path.rest.empty() ? std::is_same_v<member, M> && std::is_void_v<Through>
                             : may_name_visible<member, M, still_through>(entry_path(path.rest));
  }
}

template <class Owner, class M, class Through, std::size_t... Index>
constexpr bool may_name_visible_in_any([[maybe_unused]] const entry_path& path, std::index_sequence<Index...>) {
  return any_of({may_name_visible_in<Owner, M, Through, Index>(path)...});
}

template <class Owner, class M, class Through>
constexpr bool may_name_visible([[maybe_unused]] const entry_path& path) {
  if constexpr (aggregate_class<Owner>) {
    return may_name_visible_in_any<Owner, M, Through>(path, std::make_index_sequence<members_of<Owner>::size>{});
  } else {
    return false;
  }
}

/// If `path` is sure to go into a member of an `Owner`, at any depth, that is a class but no aggregate: the rest of it
/// from there. Otherwise empty.
template <class Owner>
constexpr std::string_view path_within_class(const entry_path& path);

template <class Owner, std::size_t Index>
constexpr std::string_view path_within_class_at([[maybe_unused]] const entry_path& path) {
  using member = innermost<type_at<members_of<Owner>, Index>>;
  if constexpr (plain<member> || !std::is_class_v<member>) {
    return {};
  } else if constexpr (Index < base_count<Owner>) {
    return path_within_class<member>(path);
  } else {
    constexpr std::string_view known = known_name<Owner, Index>();
    if (path.rest.empty() || known != path.first) return {};
    return aggregate_class<member> ? path_within_class<member>(entry_path(path.rest)) : path.rest;
  }
}

template <class Owner, std::size_t... Index>
constexpr std::string_view path_within_any_class([[maybe_unused]] const entry_path& path,
                                                 std::index_sequence<Index...>) {
  for (const std::string_view rest : {std::string_view(), path_within_class_at<Owner, Index>(path)...}) {
    if (!rest.empty()) return rest;
  }
  return {};
}

template <class Owner>
constexpr std::string_view path_within_class([[maybe_unused]] const entry_path& path) {
  if constexpr (aggregate_class<Owner>) {
    return path_within_any_class<Owner>(path, std::make_index_sequence<members_of<Owner>::size>{});
  } else {
    return {};
  }
}

}  // namespace ferry::detail
