// Gives a code table a device half for each .cu file that sees the description.
//
// Such a file sees more overloads of `announce`, which are never chosen; merely considering one instantiates a variable
// whose constructor enlists that half. Every definition is thus the same in .cpp and .cu files, as the one-definition
// rule demands.
#pragma once

#include <ferry/detail/bridge/code_table.hpp>
#include <ferry/detail/describe/for_each.hpp>

#ifdef __CUDACC__
#include <ferry/detail/cuda/device_code.cuh>
#endif

namespace ferry::detail {

template <class T>
constexpr void announce(const T*) {}

/// In a .cu file, gives a device half to these classes' vtables and to the functions that their descriptions list. It
/// is always true.
template <class... Ts>
constexpr bool announce_classes() {
  (::ferry::detail::announce(static_cast<const Ts*>(nullptr)), ...);
  return true;
}

template <class T>
struct announcement;

template <class T>
constexpr bool announce_subject(const announcement<T>*) {
  return announce_classes<T>();
}

template <class T>
bool note_description(const announcement<T>*) noexcept {
  return is_described_in_program<T> = true;
}

template <class T>
code_table& vtable_of() {
  ::ferry::detail::announce(static_cast<const T*>(nullptr));
  return code_of<T>;
}

}  // namespace ferry::detail

// It is a class so that FERRY_FRIEND can let it name a private type.
#define FERRY_DETAIL_ANNOUNCE(Type)                                                               \
  template <>                                                                                     \
  struct ferry::detail::announcement<FERRY_DETAIL_TYPE(Type)> {                                   \
    static_assert(announce_subject(static_cast<const announcement*>(nullptr)));                   \
    static inline const bool noted = note_description(static_cast<const announcement*>(nullptr)); \
  }
