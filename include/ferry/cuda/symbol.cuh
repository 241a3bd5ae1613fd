#pragma once

#include <ferry/cuda/check.cuh>
#include <ferry/detail/bridge/symbol_access.hpp>
#include <ferry/detail/launch/reachable.hpp>
#include <ferry/mirror.hpp>

#ifdef __CUDACC__
#include <ferry/detail/cuda/constant_bank.cuh>
#endif

#include <cuda_runtime.h>

#include <array>
#include <bit>
#include <cstddef>
#include <string>
#include <string_view>
#include <type_traits>

namespace ferry {
namespace detail {

/// `shadow` is the variable's address in host code. It must stay a `const void*`, or a template overload would take the
/// address of this parameter instead.
FERRY_DETAIL_CALLERS_RUNTIME inline void* find_symbol(const void* shadow, std::string_view name) {
  void* on_device = nullptr;
  const cudaError_t status = cudaGetSymbolAddress(&on_device, shadow);
  if (status != cudaSuccess) report_failure(status, "ferry::symbol<" + std::string(name) + ">");
  return on_device;
}

}  // namespace detail

/// The type of `ferry::symbol<variable>`: a `__device__` or `__constant__` variable, on the current GPU.
///
/// Values travel as bytes, and must be of the variable's own type. For any other variable every call throws
/// `errc::bad_symbol`. The stream is the caller's default stream unless given.
template <auto& Variable>
struct symbol_t {
 private:
  using declared = std::remove_reference_t<decltype(Variable)>;
  using type = detail::bare<declared>;
  using fallback_stream = detail::default_stream;

 public:
  /// Returns once `value` has been read; later work on the stream sees it. An array takes an array or a container of
  /// its own length, or a span, which may be shorter. A pointer that the GPU cannot reach is `errc::host_pointer`.
  template <class Value = type>
  void write(const Value& value, stream on = nullptr, fallback_stream fallback = FERRY_DETAIL_DEFAULT_STREAM) const {
    if constexpr (std::is_array_v<type>) {
      if constexpr (require_elements<const Value, true>()) {
        write_elements(std::data(value), std::size(value), {}, !is_span<Value>, fallback.resolve(on));
      }
    } else if constexpr (std::is_same_v<Value, std::nullptr_t> && std::is_pointer_v<type>) {
      write(type{}, on, fallback);
    } else if constexpr (require_same<Value, type>()) {
      write_elements(__builtin_addressof(value), 1, {}, true, fallback.resolve(on));
    }
  }

  /// Writes part of an array, from the element at `offset`. Going past its end is `errc::bad_count`.
  template <detail::contiguous Range, class Offset>
    requires(std::is_integral_v<Offset> || std::is_enum_v<Offset>)
  void write(const Range& elements, Offset offset, stream on = nullptr,
             fallback_stream fallback = FERRY_DETAIL_DEFAULT_STREAM) const {
    if constexpr (require_elements<const Range, false>()) {
      write_elements(std::data(elements), std::size(elements), detail::to_count(offset), false, fallback.resolve(on));
    }
  }

  /// Waits for the stream and returns the value, an array as a `std::array`. Pointers in it are the device's.
  [[nodiscard]] auto read(stream on = nullptr, fallback_stream fallback = FERRY_DETAIL_DEFAULT_STREAM) const {
    static_assert(std::is_trivially_copyable_v<type>, "ferry: read() needs a trivially copyable type; use read(into)");
    std::array<std::byte, sizeof(type)> bits;
    detail::read_symbol(find(), bits.data(), sizeof bits, fallback.resolve(on));
    return std::bit_cast<typename detail::returnable<type>::type>(bits);
  }

  /// Waits for the stream and fills `into`, which may be whatever `write` takes.
  template <class Into>
    requires(!std::is_convertible_v<Into, stream> && !std::is_same_v<Into, int>)  // read(0) names a stream
  void read(Into&& into, stream on = nullptr, fallback_stream fallback = FERRY_DETAIL_DEFAULT_STREAM) const {
    using target = std::remove_reference_t<Into>;
    if constexpr (std::is_array_v<type>) {
      if constexpr (require_elements<target, true>() && require_lasting<Into>()) {
        read_elements(std::data(into), std::size(into), {}, !is_span<target>, fallback.resolve(on));
      }
    } else if constexpr (require_same<type, target>() && require_lasting<Into>()) {
      read_elements(__builtin_addressof(into), 1, {}, true, fallback.resolve(on));
    }
  }

  /// Reads part of an array, from the element at `offset`.
  template <detail::contiguous Range, class Offset>
    requires(std::is_integral_v<Offset> || std::is_enum_v<Offset>)
  void read(Range&& into, Offset offset, stream on = nullptr,
            fallback_stream fallback = FERRY_DETAIL_DEFAULT_STREAM) const {
    if constexpr (require_elements<std::remove_reference_t<Range>, false>() && require_lasting<Range>()) {
      read_elements(std::data(into), std::size(into), detail::to_count(offset), false, fallback.resolve(on));
    }
  }

  /// The variable's address on the GPU; for an array, that of its first element.
  [[nodiscard]] auto* address() const { return static_cast<std::remove_extent_t<declared>*>(find()); }

 private:
  template <class>
  friend class mirror;

  template <class Range>
  static constexpr bool is_span = detail::template_of<std::remove_cv_t<Range>> == detail::template_named("std::span");

  static constexpr std::string_view name() {
    constexpr std::string_view whole = detail::type_name<symbol_t>();
    constexpr std::size_t start = whole.find('<') + 1;
    return whole.substr(start, whole.rfind('>') - start);
  }

  static void* find() {
    const volatile void* const shadow = __builtin_addressof(Variable);
    return detail::find_symbol(const_cast<const void*>(shadow), name());
  }

  template <class From, class To>
  static constexpr bool require_same() {
    static_assert(detail::has_bytes_of<From, To>(),
                  "ferry: the value's type is not the symbol's; nothing is converted, so write 1.0f for a float");
    return detail::has_bytes_of<From, To>();
  }

  template <class Range, bool Whole>
  static constexpr bool require_elements() {
    if constexpr (!detail::contiguous<Range>) {
      static_assert(detail::never<Range>,
                    "ferry: the symbol is an array, so it takes an array, a vector or std::span(pointer, count)");
      return false;
    } else if constexpr (!detail::is_made_of<type, detail::element_of<Range>>()) {
      static_assert(detail::never<Range>, "ferry: the elements' type is not that of the symbol's elements");
      return false;
    } else if constexpr (detail::fixed_length<Range> != std::dynamic_extent) {
      constexpr std::size_t size = detail::fixed_length<Range> * sizeof(detail::element_of<Range>);
      static_assert(size == sizeof(type) || (size < sizeof(type) && (!Whole || is_span<Range>)),
                    "ferry: the array's length is not the symbol's; to move some elements, give an offset");
      return true;
    } else {
      return true;
    }
  }

  template <class Into>
  static constexpr bool require_lasting() {
    static_assert(std::is_lvalue_reference_v<Into> || is_span<Into>, "ferry: read() into a temporary would be lost");
    return true;
  }

  template <class E>
  static std::byte* locate_elements(std::size_t size, detail::count offset, bool whole) {
    static_assert(std::is_trivially_destructible_v<E> && !std::is_polymorphic_v<E>,
                  "ferry: this type cannot be copied as bytes; write mirror m(object, ferry::symbol<variable>)");
    constexpr std::size_t room = sizeof(type);
    detail::require_slice(name(), room / sizeof(E), offset, size, whole);
    return static_cast<std::byte*>(find()) + offset.bits * sizeof(E);
  }

  template <class E>
  static void write_elements(const E* first, std::size_t size, detail::count offset, bool whole, stream on) {
    static_assert(!std::is_const_v<declared>, "ferry: a const symbol cannot be written; drop its const");
    std::byte* const target = locate_elements<E>(size, offset, whole);
    detail::require_reachable_in(first, size,
                                 {.symbol = name(), .is_array = std::is_array_v<type>, .first_index = offset.bits});
    detail::write_symbol(target, first, size * sizeof(E), on);
  }

  template <class E>
  static void read_elements(E* first, std::size_t size, detail::count offset, bool whole, stream on) {
    static_assert(!std::is_const_v<E>, "ferry: read() cannot fill what is const");
    if constexpr (!std::is_const_v<E>) {
      detail::read_symbol(locate_elements<E>(size, offset, whole), first, size * sizeof(E), on);
    }
  }

  template <class T>
  static detail::root_symbol for_root() {
    if constexpr (std::is_pointer_v<type>) {
      return for_pointer<std::conditional_t<std::is_convertible_v<T*, type>, T, std::remove_extent_t<T>>>();
    } else {
      static_assert(std::is_same_v<detail::bare<T>, type>,
                    "ferry: the symbol's type is neither the root's nor a pointer to it");
      static_assert(!std::is_const_v<declared>, "ferry: a const symbol cannot hold a mirror's root; drop its const");
#ifdef __CUDACC__
      return {.locate = [] {
        static const bool constant = detail::in_constant_bank<void>(find());
        return detail::root_symbol::location{find(), constant};
      }};
#else
      static_assert(detail::never<T>, "ferry: only a .cu file can mirror to a symbol");
#endif
    }
  }

  template <class T>
  static detail::root_symbol for_pointer() {
    static_assert(detail::has_bytes_of<T*, type>(),
                  "ferry: the symbol is to receive get(), so it must be a pointer to the root's type");
    static_assert(!std::is_const_v<declared>, "ferry: a const symbol cannot receive get(); drop its const");
    return {.locate = [] { return detail::root_symbol::location{find(), false}; }, .receives_pointer = true};
  }
};

/// `ferry::symbol<table>.write(values)`, or `ferry::mirror m(object, ferry::symbol<variable>)`.
template <auto& Variable>
inline constexpr symbol_t<Variable> symbol{};

}  // namespace ferry
