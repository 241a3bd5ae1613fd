// Small type utilities that the description machinery shares.
#pragma once

#if __cplusplus < 202002L
#error "ferry needs C++20; compile with -std=c++20"
#endif

#include <ferry/detail/bridge/host_device.hpp>

#include <cstddef>
#include <type_traits>
#include <utility>

/// Specialised by FERRY_DESCRIBE. It stands outside `namespace ferry` so that ferry's names do not hide the user's.
/// It has a definition so that a description which comes after its type's first use does not compile.
template <class T>
struct ferry_description {};

namespace ferry::detail {

FERRY_DETAIL_HOST_DEVICE constexpr std::size_t round_up(std::size_t size, std::size_t unit) {
  return (size + unit - 1) / unit * unit;
}

template <class... Ts>
struct type_list {
  static constexpr std::size_t size = sizeof...(Ts);
};

template <class...>
inline constexpr bool never = false;

template <class T>
struct without_restrict {
  using type = T;
};
template <class T>
struct without_restrict<T* __restrict> {
  using type = T*;
};

/// `T` without `const`, `volatile` and `__restrict`, which the standard traits do not all see through.
template <class T>
using bare = typename without_restrict<std::remove_cv_t<T>>::type;

/// Like `std::remove_extent`, but also for `E[0]`, which matches no partial specialisation.
template <class T>
struct c_array {
  static constexpr bool value = false;
};
template <class T>
  requires(!std::is_reference_v<T> && !std::is_class_v<T> && !std::is_union_v<T> && !std::is_pointer_v<bare<T>> &&
           requires(T& t) { &t[0]; })
struct c_array<T> {
  static constexpr bool value = true;
  using element = std::remove_reference_t<decltype(std::declval<T&>()[0])>;
};

template <class T>
concept c_array_type = c_array<T>::value;

template <class T>
concept pointer_type = std::is_pointer_v<bare<T>>;

template <class T>
using pointee = std::remove_pointer_t<bare<T>>;

template <class T>
concept complete_object = std::is_object_v<T> && requires { sizeof(T); };

template <class T>
concept described = requires { typename ::ferry_description<T>::ferry_type; };

/// Set before `main` by a description in any file, so that a file which does not see it cannot infer another.
template <class T>
inline bool is_described_in_program = false;

/// The number of entries in the description of `T`. Reading it instantiates none of them. The macro counts
/// them, because g++ 13.3 leaves an array's deduced bound unknown in the description of a template.
template <class T>
inline constexpr std::size_t entry_count = ::ferry_description<T>::ferry_entry_count;

}  // namespace ferry::detail
