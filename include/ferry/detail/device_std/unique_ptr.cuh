// Algorithms move, compare and dereference a `unique_ptr`, so it is compiled as C++23, where its members are constexpr.
#pragma once
#pragma GCC system_header

#include <ferry/detail/device_std/allocation.cuh>

#ifndef _UNIQUE_PTR_H

// What it includes is compiled as usual.
#include <bits/functional_hash.h>
#include <bits/stl_function.h>
#if _GLIBCXX_RELEASE >= 15
#include <bits/ostream.h>
#endif

#include <iosfwd>
#include <tuple>

#pragma push_macro("__cplusplus")
#pragma push_macro("__cpp_lib_constexpr_memory")
#pragma push_macro("_GLIBCXX23_CONSTEXPR")
#pragma push_macro("_GLIBCXX_OSTREAM")
#undef __cplusplus
#undef _GLIBCXX23_CONSTEXPR
#define __cplusplus 202100L
#define _GLIBCXX23_CONSTEXPR constexpr
#define _GLIBCXX_OSTREAM 1  // <iosfwd> will do, and <ostream> declares much that the program did not ask for
#include <bits/unique_ptr.h>
#pragma pop_macro("_GLIBCXX_OSTREAM")
#pragma pop_macro("_GLIBCXX23_CONSTEXPR")
#pragma pop_macro("__cpp_lib_constexpr_memory")
#pragma pop_macro("__cplusplus")

namespace std {

// The `delete` stays, since a destructor may launch a kernel that this pass must instantiate.
template <class T>
  requires(!is_array_v<T>)
struct default_delete<T> {
  constexpr default_delete() noexcept = default;
  template <class Other, class = enable_if_t<is_convertible_v<Other*, T*>>>
  constexpr default_delete(const default_delete<Other>&) noexcept {}

  constexpr void operator()(T* object) const {
    if (__builtin_is_constant_evaluated()) return delete object;
    ferry::detail::device_std::stop_deallocation();
  }
};

template <class T>
  requires true
struct default_delete<T[]> {
  constexpr default_delete() noexcept = default;
  template <class Other, class = enable_if_t<is_convertible_v<Other (*)[], T (*)[]>>>
  constexpr default_delete(const default_delete<Other[]>&) noexcept {}

  template <class Other, class = enable_if_t<is_convertible_v<Other (*)[], T (*)[]>>>
  constexpr void operator()(Other* array) const {
    if (__builtin_is_constant_evaluated()) return delete[] array;
    ferry::detail::device_std::stop_deallocation();
  }
};

// The functions that allocate stay host-only, through more constrained overloads.
#if __cplusplus == 202002L
template <class T, class... Arguments>
  requires(!is_array_v<T>)
unique_ptr<T> make_unique(Arguments&&... arguments) {
  return unique_ptr<T>(new T(std::forward<Arguments>(arguments)...));
}

template <class T>
  requires is_unbounded_array_v<T>
unique_ptr<T> make_unique(size_t count) {
  return unique_ptr<T>(new remove_extent_t<T>[count]());
}

template <class T>
  requires(!is_array_v<T>)
unique_ptr<T> make_unique_for_overwrite() {
  return unique_ptr<T>(new T);
}

template <class T>
  requires is_unbounded_array_v<T>
unique_ptr<T> make_unique_for_overwrite(size_t count) {
  return unique_ptr<T>(new remove_extent_t<T>[count]);
}
#endif

}  // namespace std

#endif
