// `char_traits<wchar_t>` calls the C library, whose headers may define those functions inline. So it is compiled with
// other names for them.
#pragma once
#pragma GCC system_header

#include <ferry/detail/device_std/builtins.cuh>

#include <cwchar>

namespace ferry::detail::device_std {

template <class Char>
__host__ __device__ Char* fill(Char* to, Char letter, std::size_t count) {
  for (std::size_t i = 0; i != count; ++i) to[i] = letter;
  return to;
}

}  // namespace ferry::detail::device_std

#define wcslen ::ferry::detail::device_std::length
#define wmemchr ::ferry::detail::device_std::find
#define wmemcmp ::ferry::detail::device_std::compare
#define wmemcpy ::ferry::detail::device_std::move
#define wmemmove ::ferry::detail::device_std::move
#define wmemset ::ferry::detail::device_std::fill
#include <bits/char_traits.h>
#undef wcslen
#undef wmemchr
#undef wmemcmp
#undef wmemcpy
#undef wmemmove
#undef wmemset
