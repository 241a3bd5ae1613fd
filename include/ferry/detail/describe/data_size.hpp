// How many bytes belong to an object wherever it lies: its size less the tail padding in which, by the Itanium C++ ABI,
// the members that follow a base or a [[no_unique_address]] member may be placed.
//
// It is found by putting a byte after such a member. That byte is an unnamed bit-field, because g++ allows nothing else
// after a flexible array member.
#pragma once

#include <ferry/detail/bridge/type_name.hpp>
#include <ferry/detail/bridge/types.hpp>
#include <ferry/detail/describe/has_vtable.hpp>
#include <ferry/detail/describe/type_lists.hpp>

#include <cstddef>
#include <type_traits>

#pragma GCC system_header  // offsetof on any class would warn
#ifdef __NVCC__
#pragma nv_diagnostic push
#pragma nv_diag_suppress 1427
#endif

namespace ferry::detail {

template <class M>
constexpr std::size_t size_of_member() {
  if constexpr (std::is_unbounded_array_v<M>) {
    return 0;
  } else if constexpr (std::is_reference_v<M>) {
    return sizeof(void*);
  } else {
    return sizeof(M);
  }
}

/// How g++ presents an anonymous struct or union. It cannot be copied, and must not be made a member of anything.
template <class M>
concept anonymous_type = std::is_trivially_copyable_v<M> && !std::is_copy_constructible_v<M> &&
                         (type_name<M>().ends_with("<unnamed struct>") || type_name<M>().ends_with("<unnamed union>") ||
                          !std::is_destructible_v<M>);

template <class T>
struct with_unnamed_byte {
  with_unnamed_byte();
  [[no_unique_address]] T object;
  char : 8;
};

template <class T>
struct with_named_byte {
  [[no_unique_address]] T object;
  char byte;
};

template <class T>
constexpr std::size_t reusable_tail() {
  if constexpr (sizeof(with_unnamed_byte<T>) > sizeof(T)) {
    return 0;
  } else if constexpr (alignof(T) <= 16) {
    return 1 + reusable_tail<with_unnamed_byte<T>>();
  } else {
    return sizeof(T) - offsetof(with_named_byte<T>, byte);
  }
}

struct ends_across_bytes {
  ends_across_bytes();
  unsigned first : 7, last : 2;
};

/// g++ takes a [[no_unique_address]] member to end a byte early if its last bit-field reaches into a further byte. It
/// measures a base rightly.
inline constexpr bool misses_last_bits = reusable_tail<ends_across_bytes>() > sizeof(ends_across_bytes) - 2;

template <class Base>
struct with_derived_unnamed_byte : Base {
  char : 8;
};

/// A class that cannot be measured as a base gives up its first byte of padding, since that may hold such bits.
template <class T>
constexpr std::size_t tail_padding() {
  constexpr std::size_t tail = reusable_tail<T>();
  if constexpr (tail == 0 || !misses_last_bits) {
    return tail;
  } else if constexpr (std::is_union_v<T> || std::is_final_v<T> || has_vtable<T>) {
    return tail - 1;
  } else if constexpr (sizeof(with_derived_unnamed_byte<T>) > sizeof(T)) {
    return 0;
  } else {
    return 1 + reusable_tail<with_derived_unnamed_byte<T>>();
  }
}

template <class M>
constexpr std::size_t data_size_of() {
  if constexpr (!std::is_class_v<M> && !std::is_union_v<M>) {
    return size_of_member<M>();
  } else if constexpr (std::is_empty_v<M>) {
    return 0;
  } else if constexpr (std::is_abstract_v<M> || anonymous_type<M>) {
    return sizeof(M);
  } else {
    return sizeof(M) - tail_padding<std::remove_cv_t<M>>();
  }
}

template <class Base>
struct with_derived_byte : Base {
  char byte;
};

/// What `Base` covers in a derived object. Its virtual bases lie elsewhere.
template <class Base>
constexpr std::size_t non_virtual_size() {
  if constexpr (has_vtable<Base>) {
    return offsetof(with_derived_byte<Base>, byte);
  } else {
    return data_size_of<Base>();
  }
}

/// Where the member at `index` is, if sizes and alignments alone account for the size of `T`. Otherwise past its end.
template <class T, class... Members>
constexpr std::size_t natural_offset(type_list<Members...>, std::size_t index) {
  std::size_t end = 0;
  const auto place = [&](std::size_t size, std::size_t alignment) {
    const std::size_t start = round_up(end, alignment);
    return end = start + size, start;
  };
  const std::size_t starts[] = {place(size_of_member<Members>(), alignof(Members))..., place(0, alignof(T))};
  return end == sizeof(T) ? starts[index] : sizeof(T);
}

}  // namespace ferry::detail

#ifdef __NVCC__
#pragma nv_diagnostic pop
#endif
