// Recognises the standard, CUDA and Eigen types that ferry knows without a description.
//
// Types whose headers are slow to compile, or belong to others, are known by name so that nothing has to be included.
#pragma once

#include <ferry/detail/bridge/type_name.hpp>
#include <ferry/detail/bridge/types.hpp>

#include <array>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ferry::detail {

/// Whether `name` is `std::` or `cuda::std::`, any reserved inline namespaces, and then one of `templates`.
constexpr bool names_standard_template(std::string_view name, std::initializer_list<std::string_view> templates) {
  if (!name.starts_with("std::") && !name.starts_with("cuda::")) return false;
  name = name.substr(0, name.find('<'));
  name = name.substr(name.rfind(':') + 1);
  for (const std::string_view candidate : templates) {
    if (name == candidate) return true;
  }
  return false;
}

template <class T>
constexpr bool is_known_plain() {
  constexpr std::string_view name = type_name<T>();
  if constexpr (names_standard_template(name, {"atomic"})) {
    return std::is_arithmetic_v<typename T::value_type> || std::is_enum_v<typename T::value_type>;
  } else if constexpr (name.starts_with("Eigen::Matrix<") || name.starts_with("Eigen::Array<")) {
    // One whose size has a limit holds its coefficients in itself.
    using scalar = typename T::Scalar;
    return T::MaxSizeAtCompileTime >= 0 && (std::is_arithmetic_v<scalar> || is_known_plain<scalar>());
  } else {
    return names_standard_template(name, {"complex", "bitset", "duration", "time_point"}) || name == "dim3" ||
           name.starts_with("thrust::complex<") || name.starts_with("__half") || name.starts_with("__nv_bfloat16") ||
           name.starts_with("__nv_fp");
  }
}

enum class standard_kind { none, vector, string, string_view, span, array, pair, optional, unique_ptr, unsupported };

template <class T>
inline constexpr standard_kind kind_by_name = [] {
  constexpr std::string_view name = type_name<T>();
  if (names_standard_template(name, {"unique_ptr"})) return standard_kind::unique_ptr;
  // clang-format off
  const bool unsupported = names_standard_template(name, {
      "vector", "basic_string", "valarray", "list", "forward_list", "deque", "queue", "priority_queue", "stack",
      "map", "multimap", "unordered_map", "unordered_multimap", "set", "multiset", "unordered_set",
      "unordered_multiset", "shared_ptr", "weak_ptr", "function"});
  // clang-format on
  return unsupported ? standard_kind::unsupported : standard_kind::none;
}();

template <class T>
inline constexpr standard_kind kind_of = kind_by_name<T>;

// In debug mode a vector is a checking wrapper, with pointers of its own.
#ifndef _GLIBCXX_DEBUG
template <class E, class Allocator>
  requires(!std::is_same_v<E, bool>)
inline constexpr standard_kind kind_of<std::vector<E, Allocator>> = standard_kind::vector;
#endif
template <class C, class Traits, class Allocator>
inline constexpr standard_kind kind_of<std::basic_string<C, Traits, Allocator>> = standard_kind::string;
template <class C, class Traits>
inline constexpr standard_kind kind_of<std::basic_string_view<C, Traits>> = standard_kind::string_view;
template <class E, std::size_t Extent>
inline constexpr standard_kind kind_of<std::span<E, Extent>> = standard_kind::span;
template <class E, std::size_t N>
inline constexpr standard_kind kind_of<std::array<E, N>> = standard_kind::array;
template <class A, class B>
inline constexpr standard_kind kind_of<std::pair<A, B>> = standard_kind::pair;
template <class E>
inline constexpr standard_kind kind_of<std::optional<E>> = standard_kind::optional;

/// A standard type of that kind which the user has not described.
template <class T, standard_kind Kind>
concept standard = std::is_class_v<T> && !described<std::remove_cv_t<T>> && kind_of<std::remove_cv_t<T>> == Kind;

/// A standard container, supported or not, which the user has not described.
template <class T>
concept standard_container = std::is_class_v<T> && !described<std::remove_cv_t<T>> && !standard<T, standard_kind::none>;

}  // namespace ferry::detail
