// Proves that a class whose members cannot be enumerated holds no pointer.
//
// A `bit_cast` is a constant expression only if no pointer, reference or union lies in its result, private or not. g++
// overlooks those in arrays, so there the object is also read as numbers: a constant expression can read a `float` only
// where the object has one. Alignment proves nothing, since the class may be packed.
#pragma once

#include <ferry/detail/bridge/types.hpp>

#include <cstddef>
#include <string>  // declares std::allocator
#include <type_traits>

#pragma GCC system_header  // the probes are ill-advised on purpose

namespace ferry::detail {
template <class Number>
struct read_as;
}

/// g++ lets a constant expression cast from `void*` only in a function of this name.
template <class Number>
struct std::allocator<ferry::detail::read_as<Number>> {
  template <class Void>
  static constexpr const Number* allocate(const Void* object) {
    return static_cast<const Number*>(object);
  }
};

namespace ferry::detail {

template <class T>
struct bytes_for {
  unsigned char bytes[sizeof(T)] = {};
};

/// A union is a literal type even if `T` is none.
template <class T>
union cast_from_zeros {
  constexpr cast_from_zeros() : object(__builtin_bit_cast(T, bytes_for<T>{})) {}
  char nothing;
  T object;
};

template <class T>
constexpr bool cast_directly() {
  static_cast<void>(__builtin_bit_cast(T, bytes_for<T>{}));
  return true;
}

template <class T>
constexpr bool cast_in_union() {
  static_cast<void>(cast_from_zeros<T>());
  return true;
}

template <class T>
concept casts_at_compile_time = std::is_move_constructible_v<T> && (requires { typename std::bool_constant<cast_directly<T>()>; } || requires { typename std::bool_constant<cast_in_union<T>()>; });

/// The size of the number that starts at `offset`, or 0 if there is none.
template <class... Numbers>
constexpr std::size_t size_of_number_at(const void* object, std::size_t offset, type_list<Numbers...>) {
  std::size_t size = 0;
  static_cast<void>(((offset % sizeof(Numbers) == 0 &&
                      __builtin_constant_p(
                          std::allocator<read_as<Numbers>>::allocate(object)[offset / sizeof(Numbers)] == Numbers{}) &&
                      (size = sizeof(Numbers)) != 0) ||
                     ...));
  return size;
}

/// Whether each gap between the numbers in `T` is too short for a pointer.
template <class T>
constexpr bool is_filled_with_numbers() {
  using numbers =
      type_list<float, double, int, unsigned, long, unsigned long, long long, unsigned long long, short, unsigned short,
                char, signed char, unsigned char, bool, std::byte, wchar_t, char8_t, char16_t, char32_t>;
  const cast_from_zeros<T> sample;
  std::size_t gap = 0;
  for (std::size_t offset = 0; offset != sizeof(T) && gap != sizeof(void*);) {
    const std::size_t size = size_of_number_at(__builtin_addressof(sample.object), offset, numbers{});
    gap = size != 0 ? 0 : gap + 1;
    offset += size != 0 ? size : 1;
  }
  return gap != sizeof(void*);
}

struct array_of_pointers {
  void* pointers[1];
};

template <class T>
concept filled_with_numbers = requires { requires std::bool_constant<is_filled_with_numbers<T>()>::value; };

template <class T>
concept provably_pointer_free =
    sizeof(T) < sizeof(void*) || (std::is_class_v<T> && std::is_trivially_copyable_v<T> && casts_at_compile_time<T> &&
                                  (!casts_at_compile_time<array_of_pointers> || filled_with_numbers<T>));

}  // namespace ferry::detail
