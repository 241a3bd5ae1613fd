// The names of members that a structured binding cannot give: see specimen.hpp.
//
// clang's `__builtin_dump_struct` tells them. g++ turns the address of some byte of an object into that of the member
// which starts there, if that has the right type, and member_names.hpp can spell such an address. So the offsets at
// which the member may start are tried in turn. nvcc leaves this to g++, which compiles all host code after it.
#pragma once

#include <ferry/detail/describe/data_size.hpp>
#include <ferry/detail/describe/member_kinds.hpp>
#include <ferry/detail/describe/member_names.hpp>
#include <ferry/detail/describe/pointer_free.hpp>

#include <cstdarg>
#include <cstddef>
#include <string_view>
#include <type_traits>
#include <utility>

#pragma GCC system_header  // the probes are ill-advised on purpose

namespace ferry::detail {

#if defined(__clang__) && !defined(__NVCC__)

/// Called like `printf`. A member's line starts with its indentation, its type and its name.
inline void note_dumped_name(std::string_view* name, std::size_t* members_left, const char* format, ...) {
  if (!std::string_view(format).starts_with("%s%s %s ")) return;
  std::va_list arguments;
  va_start(arguments, format);
  if (std::string_view(va_arg(arguments, const char*)) == "  " && (*members_left)-- == 0) {
    static_cast<void>(va_arg(arguments, const char*));
    *name = va_arg(arguments, const char*);
  }
  va_end(arguments);
}

/// The name of the member at `Index` in `members_of<T>`, which is at `offset` in `object`. Empty if it cannot be told.
template <class T, std::size_t Index>
__attribute__((no_sanitize("undefined"))) std::string_view name_by_offset([[maybe_unused]] const std::byte* object,
                                                                          std::size_t /*offset*/) {
  std::string_view name;
  // The members of an anonymous union are dumped one by one.
  if constexpr (!any_may_be_anonymous(sublist<members_of<T>, 0, Index + 1>{})) {
    std::size_t members_left = Index - base_count<T>;
    __builtin_dump_struct(reinterpret_cast<const T*>(object), note_dumped_name, &name, &members_left);
  }
  return name;
}

/// The dump needs an object, so no message can have the name.
template <class T, std::size_t Index>
constexpr std::string_view found_name() {
  return {};
}

#else

template <class M>
constexpr const M* pointer_at_offset(const void* object, std::size_t offset) {
  const void* const place = std::allocator<read_as<char>>::allocate(object) + offset;
  return std::allocator<read_as<M>>::allocate(place);
}

/// Without the barrier, g++ would cancel `&*` before it looks for the member.
template <class M>
constexpr const volatile void* member_at_offset(const void* object, std::size_t offset) {
  return __builtin_addressof(__builtin_assoc_barrier(*pointer_at_offset<M>(object, offset)));
}

template <class Number>
constexpr bool reads_second_member() {
  const struct {
    char first;
    Number second;
  } sample{0, 1};
  return *pointer_at_offset<Number>(&sample, sizeof(Number)) == 1;
}

/// Only g++ can, and nvcc's front end crashes on `member_at_offset`.
template <class Number>
concept finds_members_by_offset = requires { typename std::bool_constant<reads_second_member<Number>()>; };

template <class T, class M, std::size_t Offset>
concept starts_at =
    requires { signature_with_member<member_at{member_at_offset<M>(__builtin_addressof(some<T>.object), Offset)}>(); };

inline constexpr std::size_t not_found = ~std::size_t{0} / 2;

template <class T, class M>
inline constexpr std::size_t alignment_in = alignof(M) < alignof(T) ? alignof(M) : alignof(T);

template <class T, class M, std::size_t Offset, int Tries = 256>
constexpr std::size_t search_from() {
  if constexpr (Offset >= sizeof(T) || Tries == 0) {
    return not_found;
  } else if constexpr (starts_at<T, M, Offset>) {
    return Offset;
  } else {
    return search_from<T, M, Offset + alignment_in<T, M>, Tries - 1>();
  }
}

template <class T, std::size_t Index>
constexpr std::size_t least_offset();

template <class T, std::size_t Index>
constexpr std::size_t least_aligned_offset() {
  return round_up(least_offset<T, Index>(), alignment_in<T, innermost<type_at<members_of<T>, Index>>>);
}

/// The offset of a member that is not plain, and so cannot be mistaken for part of one that is.
template <class T, std::size_t Index>
constexpr std::size_t found_offset() {
  return search_from<T, innermost<type_at<members_of<T>, Index>>, least_aligned_offset<T, Index>()>();
}

template <class T>
concept has_natural_layout =
    base_count<T> == 0 && alignof(T) <= alignof(void*) && (natural_offset<T>(members_of<T>{}, 0) == 0);

template <class... Members>
constexpr bool any_is_anonymous_holder(type_list<Members...>) {
  return any_of({(may_be_anonymous<Members>() && !plain<Members>)...});
}

/// g++ crashes if the search meets a member of an anonymous union, so it must be able to step over those that may hold
/// an `M`.
template <class T, class M>
concept can_search_for =
    !std::is_reference_v<M> && !may_be_anonymous<M>() &&
    (!std::is_trivially_copyable_v<M> || has_natural_layout<T> || !any_is_anonymous_holder(members_of<T>{}));

/// The least that the base or member at `Index` can end at.
template <class T, std::size_t Index>
constexpr std::size_t least_end() {
  using member = type_at<members_of<T>, Index>;
  using probed = type_at<typename probed_members<T>::found::with_bounds, Index>;
  constexpr std::size_t start = least_offset<T, Index>();
  if constexpr (std::is_reference_v<member>) {
    return start + sizeof(void*);
  } else if constexpr (std::is_integral_v<probed> || std::is_enum_v<probed>) {
    return start;  // it may be a bit-field
  } else if constexpr (may_be_anonymous<member>() && has_natural_layout<T>) {
    return natural_offset<T>(members_of<T>{}, Index) + data_size_of<probed>();
  } else if constexpr (Index < base_count<T> && !std::is_empty_v<member>) {
    return least_aligned_offset<T, Index>() + data_size_of<probed>();
  } else if constexpr (plain<member> || !can_search_for<T, innermost<member>>) {
    return start + data_size_of<probed>();
  } else {
    return found_offset<T, Index>() + data_size_of<probed>();
  }
}

template <class T, std::size_t Index>
constexpr std::size_t least_offset() {
  if constexpr (Index == 0) {
    return 0;
  } else {
    return least_end<T, Index - 1>();
  }
}

/// The name of the member at `Index` in `members_of<T>`, which is not plain. Empty if it cannot be told.
template <class T, std::size_t Index>
constexpr std::string_view found_name() {
  using member = innermost<type_at<members_of<T>, Index>>;
  if constexpr (finds_members_by_offset<std::conditional_t<true, int, T>> && Index >= base_count<T> &&
                can_search_for<T, member> && !may_be_anonymous<T>()) {
    if constexpr (constexpr std::size_t found = found_offset<T, Index>(); found != not_found) {
      constexpr std::string_view name = member_in_signature(
          signature_with_member<member_at{member_at_offset<member>(__builtin_addressof(some<T>.object), found)}>());
      return name.substr(0, name.find('['));
    }
  }
  return {};
}

/// The same, if the search ended at the `offset` that the member really has in `object`.
template <class T, std::size_t Index>
std::string_view name_by_offset(const std::byte* /*object*/, [[maybe_unused]] std::size_t offset) {
  if constexpr (constexpr std::string_view name = found_name<T, Index>(); !name.empty()) {
    if (offset == found_offset<T, Index>()) return name;
  }
  return {};
}

#endif

/// The name of the member at `Index`, which is not plain, by whichever way can tell it at compile time. Empty if none.
template <class T, std::size_t Index>
constexpr std::string_view known_name() {
  if constexpr (has_member_names<T>) {
    return constant_member_name<T, Index>();
  } else {
    return found_name<T, Index>();
  }
}

}  // namespace ferry::detail
