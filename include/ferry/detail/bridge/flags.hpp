// Set operations for enumerations whose enumerators are bits. Sets of different enumerations do not mix.
#pragma once

#include <type_traits>

namespace ferry::detail {

/// An enumeration opts in by having an enumerator `none`, and by specialising this.
template <class E>
inline constexpr bool is_flag_set = false;

template <class E>
concept flag_set = is_flag_set<E>;

template <flag_set E>
constexpr unsigned long bits_of(E set) noexcept {
  return static_cast<std::underlying_type_t<E>>(set);
}

template <flag_set E>
constexpr E operator|(E a, E b) noexcept {
  return static_cast<E>(bits_of(a) | bits_of(b));
}
template <flag_set E>
constexpr E operator&(E a, E b) noexcept {
  return static_cast<E>(bits_of(a) & bits_of(b));
}
template <flag_set E>
constexpr E operator^(E a, E b) noexcept {
  return static_cast<E>(bits_of(a) ^ bits_of(b));
}
template <flag_set E>
constexpr E operator~(E set) noexcept {
  return static_cast<E>(~bits_of(set));
}
template <flag_set E>
constexpr E& operator|=(E& set, E more) noexcept {
  return set = set | more;
}
template <flag_set E>
constexpr E& operator&=(E& set, E kept) noexcept {
  return set = set & kept;
}

/// Whether `set` holds any of `wanted`.
template <flag_set E>
constexpr bool has(E set, E wanted) noexcept {
  return (set & wanted) != E::none;
}

template <flag_set E>
constexpr E only_if(bool condition, E set) noexcept {
  return condition ? set : E::none;
}

}  // namespace ferry::detail
