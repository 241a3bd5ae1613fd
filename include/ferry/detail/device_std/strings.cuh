// `basic_string::replace`, and so `insert` and `assign`, calls two members that are not constexpr. A member cannot be
// overloaded from outside, so macros alter them. Each tells a declaration from a call by the first token in the
// parentheses.
#pragma once
#pragma GCC system_header

#include <ferry/detail/device_std/builtins.cuh>

namespace ferry::detail::device_std {

/// Replaces the `old_size` letters at `at`, which `tail_size` more follow, by `new_size` letters of the same string.
template <class Char>
constexpr void replace_overlapping(std::type_identity_t<Char>* at, std::size_t old_size, const Char* from,
                                   std::size_t new_size, std::size_t tail_size) {
  Char* const tail = at + old_size;
  if (new_size <= old_size) {
    device_std::move(at, from, new_size);
    device_std::move(at + new_size, tail, tail_size);
    return;
  }
  device_std::move(at + new_size, tail, tail_size);
  const std::size_t unmoved = from >= tail ? 0 : std::min<std::size_t>(tail - from, new_size);
  device_std::move(at, from, unmoved);
  device_std::move(at + unmoved, from + unmoved + (new_size - old_size), new_size - unmoved);
}

}  // namespace ferry::detail::device_std

#ifndef _BASIC_STRING_H
// clang-format off
#define _M_disjunct(...) FERRY_DETAIL_DISJUNCT_##__VA_ARGS__)
#define FERRY_DETAIL_DISJUNCT_const constexpr _M_is_disjunct(const
#define FERRY_DETAIL_DISJUNCT___s _M_is_disjunct(__s

#define _M_replace_cold(...) FERRY_DETAIL_REPLACE_##__VA_ARGS__)
#define FERRY_DETAIL_REPLACE_pointer _M_replace_on_host(pointer
#define FERRY_DETAIL_REPLACE_char _M_replace_on_host(char
#define FERRY_DETAIL_REPLACE_wchar_t _M_replace_on_host(wchar_t
#define FERRY_DETAIL_REPLACE___p ::ferry::detail::device_std::replace_overlapping(__p
// clang-format on
#endif
