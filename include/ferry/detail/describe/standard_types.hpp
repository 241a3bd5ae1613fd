// Recognises standard, CUDA and Eigen types by name, so that headers which are slow to compile, or belong to others,
// need not be included.
#pragma once

#include <ferry/detail/bridge/type_name.hpp>

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <type_traits>

namespace ferry::detail {

/// Stands for the qualified name of a class template, so that specialisations can match it.
enum class template_id : std::uint64_t { none };

/// Reserved namespaces do not count, so `std::__cxx11::list` is `std::list`.
constexpr template_id template_named(std::string_view name) {
  std::uint64_t hash = 0;
  const char* const end = name.data() + name.size();
  for (const char* next = name.data(); next != end && *next != '<';) {
    const char* const part = next;
    while (next != end && *next != ':' && *next != '<') ++next;
    const bool is_reserved_namespace = next != end && *next == ':' && part[0] == '_' && part[1] == '_';
    while (next != end && *next == ':') ++next;
    if (is_reserved_namespace) continue;
    for (const char* letter = part; letter != next; ++letter) {
      hash = (hash ^ static_cast<unsigned char>(*letter)) * 0x100000001B3U;
    }
  }
  return template_id{hash};
}

/// The template of `std` or `cuda` that `T` is an instance of, or its own name if it is no template. A class that is
/// nested in an instance has none.
template <class T>
inline constexpr template_id template_of = [] {
  constexpr std::string_view name = type_name<T>();
  const bool is_standard = name.starts_with("std::") || name.starts_with("cuda::");
  const bool is_nested = name.back() != '>' && name.find('<') != std::string_view::npos;
  return is_standard && !is_nested ? template_named(name) : template_id::none;
}();

template <class T>
constexpr bool is_instance_of([[maybe_unused]] std::initializer_list<std::string_view> templates) {
  if constexpr (template_of<T> != template_id::none) {
    for (const std::string_view name : templates) {
      if (template_of<T> == template_named(name)) return true;
    }
  }
  return false;
}

template <class T>
constexpr bool is_known_plain() {
  constexpr std::string_view name = type_name<T>();
  if constexpr (is_instance_of<T>({"std::atomic", "cuda::atomic", "cuda::std::atomic"})) {
    return std::is_arithmetic_v<typename T::value_type> || std::is_enum_v<typename T::value_type>;
  } else if constexpr (name.starts_with("Eigen::Matrix<") || name.starts_with("Eigen::Array<")) {
    // One whose size has a limit holds its coefficients in itself.
    using scalar = typename T::Scalar;
    return T::MaxSizeAtCompileTime >= 0 && (std::is_arithmetic_v<scalar> || is_known_plain<scalar>());
  } else {
    return is_instance_of<T>({"std::complex", "std::bitset", "std::chrono::duration", "std::chrono::time_point",
                              "cuda::std::complex", "cuda::std::bitset", "cuda::std::chrono::duration",
                              "cuda::std::chrono::time_point"}) ||
           name == "dim3" || name.starts_with("thrust::complex<") || name.starts_with("__half") ||
           name.starts_with("__nv_bfloat16") || name.starts_with("__nv_fp");
  }
}

}  // namespace ferry::detail
