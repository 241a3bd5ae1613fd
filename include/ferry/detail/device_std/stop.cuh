// How a kernel ends when it reaches something that only the host can do.
#pragma once
#pragma GCC system_header

#include <cstdio>

namespace ferry::detail::device_std {

/// Prints "ferry: a kernel <action><detail>" and traps.
[[noreturn]] __host__ __device__ __noinline__ inline void stop(const char* action, const char* detail = "") {
  printf("ferry: a kernel %s%s\n", action, detail);
  asm volatile("trap;");
  __builtin_unreachable();
}

}  // namespace ferry::detail::device_std
