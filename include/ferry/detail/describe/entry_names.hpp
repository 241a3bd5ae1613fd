// Checks on the text of the members that a description lists.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>

namespace ferry::detail {

/// A rule that is not second in its entry's parentheses is taken for a member.
template <std::size_t N>
constexpr bool names_a_call(const char* const (&names)[N]) {
  for (const std::string_view name : names) {
    if (name.find('(') != std::string_view::npos) return true;
  }
  return false;
}

/// Whether a name has an index or an arrow, and so leads past a member.
template <std::size_t N>
constexpr bool names_an_element(const char* const (&names)[N]) {
  for (const std::string_view name : names) {
    if (name.find('[') != std::string_view::npos || name.find("->") != std::string_view::npos) return true;
  }
  return false;
}

/// Whether a name starts with `self.`, though `T` has no member of that name.
template <class T, std::size_t N>
constexpr bool names_self(const char* const (&names)[N]) {
  for (const std::string_view name : names) {
    if (name.starts_with("self.") || name.starts_with("self->")) return !requires(T& object) { object.self; };
  }
  return false;
}

/// Whether FERRY_HIDDEN's pointer is written as `&self.member`, which is how a reference is named.
constexpr bool is_address_of_member(std::string_view pointer) {
  return pointer.starts_with("std::addressof(self.") ||
         (pointer.starts_with('&') && pointer.find_first_of("([*>") == std::string_view::npos);
}

/// The member that an entry names, or names a part of: `a` for `Base::a` and for `a.b`.
constexpr std::string_view member_in(std::string_view name) {
  name = name.substr(0, name.find('.'));
  return name.substr(name.find_last_of(": ") + 1);
}

/// A name that is among `names` twice, or that is there along with a member of it, such as `a` and `a.b`.
template <std::size_t N>
constexpr std::string_view find_repeated(const char* const (&names)[N]) {
  std::array<std::string_view, 2 * N> table{};  // hashed, to keep 500 names within the compiler's step limit
  const auto cell = [&](std::string_view name) -> std::string_view& {
    std::size_t hash = 0;
    for (const char letter : name) hash = hash * 131 + static_cast<unsigned char>(letter);
    for (hash *= 0x9E3779B1U; !table[hash % table.size()].empty() && table[hash % table.size()] != name;) ++hash;
    return table[hash % table.size()];
  };
  for (const std::string_view name : names) {
    if (!name.empty() && cell(name) == name) return name;
    if (!name.empty()) cell(name) = name;
  }
  for (const std::string_view name : names) {
    for (std::size_t dot = 0; dot != name.size(); ++dot) {
      if (name[dot] == '.' && !cell(name.substr(0, dot)).empty()) return name;
    }
  }
  return {};
}

}  // namespace ferry::detail
