// A type's identity and name without RTTI. The identity is the address of a variable template. The name is cut out of
// the compiler's signature of a function template, between the parts that it shares with the signature for `double`.
#pragma once

#include <cstddef>
#include <string_view>

namespace ferry::detail {

template <class T>
constexpr auto signature_with() {
  return std::string_view(__PRETTY_FUNCTION__);
}

template <class T>
constexpr std::string_view type_name() {
  constexpr std::string_view sample = signature_with<double>();
  constexpr std::size_t before = sample.rfind("double");
  constexpr std::size_t around = sample.size() - std::string_view("double").size();
  return signature_with<T>().substr(before, signature_with<T>().size() - around);
}

struct type_tag {
  std::string_view name;
  std::size_t size;
};

template <class T>
inline constexpr type_tag tag_of{type_name<T>(), sizeof(T)};

}  // namespace ferry::detail
