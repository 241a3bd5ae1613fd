// A container that would allocate or free memory stops the kernel. Its storage belongs to a mirror, and what came from
// the device's heap could not be pulled. A plain `new` in a kernel works as before.
//
// The library's templates are replaced by partial specialisations whose constraint always holds.
#pragma once
#pragma GCC system_header

#include <ferry/detail/device_std/host_types.cuh>
#include <ferry/detail/device_std/stop.cuh>

namespace ferry::detail::device_std {

[[noreturn]] __host__ __device__ inline void stop_allocation() {
  stop("would allocate memory for a standard container. Take it by reference, and size it on the host");
}

[[noreturn]] __host__ __device__ inline void stop_deallocation() {
  stop("would free the memory of a standard container or smart pointer, which only the host can do");
}

/// Not a refusal, since a vtable may hold a destructor that no kernel calls.
constexpr void stop_destruction() {
  if (!__builtin_is_constant_evaluated())
    stop("would destroy an element whose destructor is not constexpr, which only the host can do");
}

/// Such as `pmr`'s. Those members are host functions.
template <class Allocator, class Pointer>
concept destroys_elements = requires(Allocator& allocator, Pointer element) { allocator.destroy(element); };

/// Selects the library's own __alloc_traits, which does not use its second argument.
struct unaltered;

}  // namespace ferry::detail::device_std

namespace __gnu_cxx {

template <class Allocator, class Value>
struct __alloc_traits;

/// Vectors and strings use this, whatever their allocator.
template <class Allocator, class Value>
  requires(!std::is_same_v<Value, ferry::detail::device_std::unaltered>)
struct __alloc_traits<Allocator, Value> : __alloc_traits<Allocator, ferry::detail::device_std::unaltered> {
  using library = __alloc_traits<Allocator, ferry::detail::device_std::unaltered>;

  template <class... Hint>
  static constexpr typename library::pointer allocate(Allocator& allocator, typename library::size_type count,
                                                      Hint... hint) {
    if (__builtin_is_constant_evaluated()) return library::allocate(allocator, count, hint...);
    ferry::detail::device_std::stop_allocation();
  }

  static constexpr void deallocate(Allocator& allocator, typename library::pointer memory,
                                   typename library::size_type count) {
    if (__builtin_is_constant_evaluated()) return library::deallocate(allocator, memory, count);
    ferry::detail::device_std::stop_deallocation();
  }

  template <class Pointer>
  static constexpr void destroy(Allocator& allocator, Pointer element) {
    if constexpr (ferry::detail::device_std::destroys_elements<Allocator, Pointer>) {
      if (__builtin_is_constant_evaluated()) return library::destroy(allocator, element);
      ferry::detail::device_std::stop("would call an allocator's destroy(), which only the host can do");
    } else {
      if constexpr (ferry::detail::device_std::host_managed<typename library::value_type>)
        ferry::detail::device_std::stop_destruction();
      library::destroy(allocator, element);
    }
  }
};

}  // namespace __gnu_cxx

namespace std::inline ferry_device {

template <class Iterator, class Allocator>
  requires ferry::detail::device_std::destroys_elements<Allocator, typename iterator_traits<Iterator>::pointer>
constexpr void _Destroy(Iterator first, Iterator last, Allocator& allocator) {
  using traits = __gnu_cxx::__alloc_traits<Allocator, typename Allocator::value_type>;
  for (; first != last; ++first) traits::destroy(allocator, std::__addressof(*first));
}

template <class Iterator>
  requires ferry::detail::device_std::host_managed<typename iterator_traits<Iterator>::value_type>
constexpr void _Destroy(Iterator first, Iterator last) {
  for (; first != last; ++first) {
    ferry::detail::device_std::stop_destruction();
    std::_Destroy(std::__addressof(*first));
  }
}

/// A variant calls this.
template <class T>
  requires ferry::detail::device_std::host_only<T>
constexpr void _Destroy(T* object) {
  ferry::detail::device_std::stop_destruction();
  object->~T();
}

}  // namespace std::inline ferry_device

namespace std {

template <class T>
class __new_allocator;

/// The base of `std::allocator`, which uses it only at run time.
template <class T>
  requires true
class __new_allocator<T> {
 public:
  using value_type = T;
  using size_type = size_t;
  using difference_type = ptrdiff_t;
  using propagate_on_container_move_assignment = true_type;

  constexpr __new_allocator() noexcept {}
  constexpr __new_allocator(const __new_allocator&) noexcept {}
  template <class Other>
  constexpr __new_allocator(const __new_allocator<Other>&) noexcept {}
  __new_allocator& operator=(const __new_allocator&) = default;

  constexpr T* allocate(size_t, const void* = nullptr) { ferry::detail::device_std::stop_allocation(); }
  constexpr void deallocate(T*, size_t) { ferry::detail::device_std::stop_deallocation(); }

  template <class Other>
  friend constexpr bool operator==(const __new_allocator&, const __new_allocator<Other>&) noexcept {
    return true;
  }
};

}  // namespace std
