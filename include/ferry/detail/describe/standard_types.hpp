// Recognises standard, CUDA, Eigen and GLM types by name, so that headers which are slow to compile, or belong to
// others, need not be included.
#pragma once

#include <ferry/detail/bridge/type_name.hpp>

#include <cstddef>
#include <cstdint>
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

/// `name.starts_with(prefix)`, which costs a compiler many times more.
constexpr bool has_prefix(std::string_view name, const char* prefix) {
  const char* const end = name.data() + name.size();
  for (const char* next = name.data(); *prefix != 0; ++next, ++prefix) {
    if (next == end || *next != *prefix) return false;
  }
  return true;
}

constexpr template_id standard_template_in(std::string_view name) {
  if (!has_prefix(name, "std::") && !has_prefix(name, "cuda::")) return template_id::none;
  const bool is_nested = name.back() != '>' && name.find('<') != std::string_view::npos;
  return is_nested ? template_id::none : template_named(name);
}

/// The template of `std` or `cuda` that `T` is an instance of, or its own name if it is no template. A class that is
/// nested in an instance has none.
template <class T>
inline constexpr template_id template_of = standard_template_in(type_name<T>());

/// Keep one in a variable, so that its names are hashed once and not for each type.
template <std::size_t Size>
class template_set {
 public:
  template <class... Names>
  constexpr explicit template_set(Names... names) : ids_{template_named(names)...} {}

  [[nodiscard]] constexpr bool has(template_id id) const {
    for (const template_id each : ids_) {
      if (each == id) return true;
    }
    return false;
  }

 private:
  template_id ids_[Size];
};

template <class... Names>
template_set(Names...) -> template_set<sizeof...(Names)>;

inline constexpr template_set atomic_templates{"std::atomic", "cuda::atomic", "cuda::std::atomic"};
inline constexpr template_set number_templates{
    "std::complex",       "std::bitset",       "std::chrono::duration",       "std::chrono::time_point",
    "cuda::std::complex", "cuda::std::bitset", "cuda::std::chrono::duration", "cuda::std::chrono::time_point"};

template <class T>
constexpr bool is_known_plain() {
  constexpr std::string_view name = type_name<T>();
  if constexpr (atomic_templates.has(template_of<T>)) {
    return std::is_arithmetic_v<typename T::value_type> || std::is_enum_v<typename T::value_type>;
  } else if constexpr (template_of<T> == template_named("std::complex")) {
    return std::is_arithmetic_v<typename T::value_type> || is_known_plain<typename T::value_type>();
  } else if constexpr (has_prefix(name, "Eigen::Matrix<") || has_prefix(name, "Eigen::Array<")) {
    // One whose size has a limit holds its coefficients in itself.
    using scalar = typename T::Scalar;
    return T::MaxSizeAtCompileTime >= 0 && (std::is_arithmetic_v<scalar> || is_known_plain<scalar>());
  } else if constexpr (has_prefix(name, "glm::vec<") || has_prefix(name, "glm::mat<") ||
                       has_prefix(name, "glm::qua<")) {
    // Their components are in unions, which no proof can look into.
    return std::is_arithmetic_v<typename T::value_type>;
  } else {
    return number_templates.has(template_of<T>) || (name.size() == 4 && has_prefix(name, "dim3")) ||
           has_prefix(name, "thrust::complex<") || has_prefix(name, "__half") || has_prefix(name, "__nv_bfloat16") ||
           has_prefix(name, "__nv_fp");
  }
}

}  // namespace ferry::detail
