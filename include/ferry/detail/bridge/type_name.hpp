// A type's identity and name without RTTI. The identity is a variable template. The name is cut out of
// the compiler's signature of a function template, between the parts that it shares with the signature for `double`.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <string_view>

namespace ferry::detail {

constexpr bool is_name_letter(char letter) {
  return letter == '_' || (letter >= '0' && letter <= '9') || ((letter | 32) >= 'a' && (letter | 32) <= 'z');
}

template <class T>
constexpr auto signature_with() {
  return std::string_view(__PRETTY_FUNCTION__, sizeof __PRETTY_FUNCTION__ - 1);
}

inline constexpr std::size_t letters_before_type = signature_with<double>().rfind("double");
inline constexpr std::size_t letters_around_type = signature_with<double>().size() - (sizeof("double") - 1);

template <class T>
constexpr std::string_view type_name() {
  constexpr std::string_view signature = signature_with<T>();
  return {signature.data() + letters_before_type, signature.size() - letters_around_type};
}

struct type_tag {
  std::string_view name;
  std::size_t size;
};

/// Whether different types may have this name: unnamed ones, lambdas, and those in a function or an unnamed namespace.
constexpr bool is_local_name(std::string_view name) noexcept {
  for (const std::string_view mark : {"{anonymous}", "(anonymous", "unnamed", "_GLOBAL__N", "lambda", ")::"}) {
    if (name.find(mark) != std::string_view::npos) return true;
  }
  return false;
}

/// Each shared library may have its own tag for a type, as it does under `-fvisibility=hidden`.
constexpr bool same_type(const type_tag& a, const type_tag& b) noexcept {
  return &a == &b || (a.size == b.size && a.name == b.name && !is_local_name(a.name));
}

template <class T>
inline constexpr type_tag tag_of{type_name<T>(), sizeof(T)};

}  // namespace ferry::detail
