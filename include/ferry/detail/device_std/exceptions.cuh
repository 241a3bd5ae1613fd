// What would throw on the host stops the kernel, with the exception's type and message.
#pragma once
#pragma GCC system_header

#include <ferry/detail/device_std/stop.cuh>

// nvcc deletes a `try` block as it does a host call. These are the library's own definitions for -fno-exceptions.
#undef __try
#undef __catch
#undef __throw_exception_again
#define __try if (true)
#define __catch(declaration) if (false)
#define __throw_exception_again

#undef _GLIBCXX_THROW_OR_ABORT
#define _GLIBCXX_THROW_OR_ABORT(exception) ::ferry::detail::device_std::stop("would throw std::", #exception)

namespace ferry::detail::device_std {

/// A message that is cut off if it is too long.
class short_text {
 public:
  __host__ __device__ const char* c_str() const { return letters_; }

  __host__ __device__ void append(char letter) {
    if (size_ + 1 != sizeof(letters_)) letters_[size_++] = letter;
  }
  __host__ __device__ void append(const char* text) {
    while (*text != 0) append(*text++);
  }
  __host__ __device__ void append(std::size_t number) {
    std::size_t unit = 1;
    while (number / unit >= 10) unit *= 10;
    for (; unit != 0; unit /= 10) append(static_cast<char>('0' + number / unit % 10));
  }

 private:
  char letters_[160] = {};
  std::size_t size_ = 0;
};

}  // namespace ferry::detail::device_std

namespace std {

#define FERRY_DETAIL_THROWS(type)                                             \
  __host__ __device__ inline void __throw_##type(const char* message) {       \
    ferry::detail::device_std::stop("would throw std::" #type ": ", message); \
  }
FERRY_DETAIL_THROWS(logic_error)
FERRY_DETAIL_THROWS(invalid_argument)
FERRY_DETAIL_THROWS(length_error)
FERRY_DETAIL_THROWS(out_of_range)
FERRY_DETAIL_THROWS(overflow_error)
#undef FERRY_DETAIL_THROWS

__host__ __device__ inline void __throw_bad_array_new_length() {
  ferry::detail::device_std::stop("would throw std::bad_array_new_length");
}

/// The library's formats hold only %s and %zu. The device's printf does not know the second.
__host__ __device__ __noinline__ inline void __throw_out_of_range_fmt(const char* format, ...) {
  ferry::detail::device_std::short_text message;
  __builtin_va_list arguments;
  __builtin_va_start(arguments, format);
  for (; *format != 0; ++format) {
    if (*format != '%') {
      message.append(*format);
    } else if (*++format == 's') {
      message.append(__builtin_va_arg(arguments, const char*));
    } else {
      message.append(__builtin_va_arg(arguments, size_t));
      ++format;
    }
  }
  __builtin_va_end(arguments);
  __throw_out_of_range(message.c_str());
}

/// For _GLIBCXX_ASSERTIONS.
[[__gnu__::__noreturn__]] __host__ __device__ inline void __glibcxx_assert_fail(const char*, int, const char*,
                                                                                const char* condition) noexcept {
  ferry::detail::device_std::stop("broke a precondition of the standard library: ", condition);
}

#if _GLIBCXX_RELEASE >= 14
__host__ __device__ void __glibcxx_assert_fail();  // empty, and only for constant expressions
#endif

// The library defines these, with _GLIBCXX_THROW_OR_ABORT.
#ifndef _GLIBCXX_OPTIONAL
[[noreturn]] __host__ __device__ inline void __throw_bad_optional_access();
#endif
#if !defined(_GLIBCXX_VARIANT) && _GLIBCXX_RELEASE >= 15
__host__ __device__ inline void __throw_bad_variant_access(unsigned);
#elif !defined(_GLIBCXX_VARIANT)
__host__ __device__ inline void __throw_bad_variant_access(const char*);
__host__ __device__ inline void __throw_bad_variant_access(bool);
#endif

}  // namespace std
