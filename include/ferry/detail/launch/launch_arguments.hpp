// Turns each argument of a launch into the bytes of its parameter. No object of a class type is copied or destroyed on
// the way, which is what makes it safe to pass an owner by value.
#pragma once

#include <ferry/detail/bridge/launch_checks.hpp>
#include <ferry/detail/launch/reachable.hpp>
#include <ferry/detail/launch/transient.hpp>
#include <ferry/mirror.hpp>
#include <ferry/mutex.hpp>

#include <array>
#include <cstddef>
#include <cstring>
#include <type_traits>
#include <utility>

namespace ferry::detail {

/// What a parameter is in memory: a reference is a pointer.
template <class Parameter>
using stored = bare<slot_type<Parameter>>;

/// Room for a kernel's parameters, laid out as CUDA lays them out.
template <class... Stored>
class parameter_block {
  static constexpr std::array<std::size_t, sizeof...(Stored) + 1> offsets = [] {
    std::array<std::size_t, sizeof...(Stored) + 1> found{};
    std::size_t index = 0;
    const auto add = [&](std::size_t length, std::size_t alignment) {
      found[index] = round_up(found[index], alignment);
      found[index + 1] = found[index] + length;
      ++index;
    };
    static_cast<void>(add);
    (add(sizeof(Stored), alignof(Stored)), ...);
    return found;
  }();

 public:
  static constexpr std::size_t size = offsets.back();

  parameter_block() noexcept {
    for (std::size_t index = 0; index != offsets.size(); ++index) starts_[index] = bytes_ + offsets[index];
  }
  parameter_block(const parameter_block&) = delete;
  parameter_block& operator=(const parameter_block&) = delete;

  [[nodiscard]] void* at(std::size_t index) const noexcept { return starts_[index]; }
  [[nodiscard]] void** starts() noexcept { return starts_; }

 private:
  alignas(std::max_align_t) std::byte bytes_[size + 1];
  void* starts_[sizeof...(Stored) + 1];
};

template <class A>
inline constexpr bool is_mirror = false;
template <class T>
inline constexpr bool is_mirror<mirror<T>> = true;

/// The way to a virtual base is read from the object, which the host cannot do for one on a GPU.
template <class T, class Pointer>
concept converts_unseen = pointer_type<Pointer> && std::is_convertible_v<T*, Pointer> &&
                          requires(Pointer pointer) { static_cast<const volatile T*>(pointer); };

template <class Parameter, class T>
concept takes_root_by_value = !pointer_type<stored<Parameter>> && std::is_same_v<stored<Parameter>, bare<T>>;

/// Gives a parameter the root, a `T`, whose pointer is at that offset among the image's roots.
template <class Parameter, class T>
void bind_root(void* into, const image_handle& mirrored, std::size_t offset) {
  using wanted = stored<Parameter>;
  using element = std::remove_extent_t<T>;
  if constexpr (converts_unseen<T, wanted> || converts_unseen<element, wanted>) {
    const wanted pointer =
        static_cast<std::conditional_t<converts_unseen<T, wanted>, T, element>*>(mirrored.root(offset));
    std::memcpy(into, &pointer, sizeof pointer);
  } else if constexpr (takes_root_by_value<Parameter, T>) {
    mirrored.read_value(into, sizeof(wanted), offset);
  } else {
    static_assert(
        never<Parameter, T>,
        "ferry: a mirror, in() or inout() of T fits a parameter of type T*, T& or T, with const if T is const; "
        "for a container's elements write in(v.data(), array(v.size()))");
  }
}

template <class T>
void bind_bytes(void* into, const T& value, std::size_t argument) {
  static_assert(!std::is_same_v<T, mutex>,
                "ferry: a mutex passed by value is a separate lock in every thread; make the parameter ferry::mutex*");
  require_reachable_in(__builtin_addressof(value), 1, {.argument = argument});
  std::memcpy(into, static_cast<const void*>(__builtin_addressof(value)), sizeof(T));
  if constexpr ((std::is_class_v<T> || std::is_union_v<T>) && sizeof(T) >= sizeof(void*)) {
    note_unchecked_argument(into, sizeof(T), argument);
  }
}

template <class Parameter, class Argument>
void bind_value(void* into, Argument&& given, std::size_t argument) {
  using wanted = stored<Parameter>;
  using given_type = std::remove_reference_t<Argument>;
  if constexpr (std::is_reference_v<Parameter>) {
    constexpr bool refers = std::is_lvalue_reference_v<Argument> && std::is_convertible_v<given_type*, wanted>;
    static_assert(refers,
                  "ferry: a reference parameter needs a mirror, in(), inout(), or an lvalue that the GPU can reach");
    if constexpr (refers) bind_bytes<wanted>(into, __builtin_addressof(given), argument);
  } else if constexpr (std::is_convertible_v<given_type*, const wanted*>) {
    bind_bytes<wanted>(into, given, argument);
  } else if constexpr (!std::is_convertible_v<Argument, wanted>) {
    static_assert(never<Parameter, Argument>,
                  "ferry: an argument does not convert to its kernel parameter; a host object reaches a pointer "
                  "parameter through a mirror, in() or inout(), and a null pointer is nullptr");
  } else if constexpr (!std::is_trivially_destructible_v<wanted>) {
    static_assert(never<Parameter, Argument>,
                  "ferry: converting this argument would make an object that is destroyed before the kernel ends; "
                  "make that object yourself, and keep it until then");
  } else {
    bind_bytes<wanted>(into, static_cast<wanted>(std::forward<Argument>(given)), argument);
  }
}

/// Checks and binds any argument but a transient, which has no image yet. Returns a mirror's image.
template <class Parameter, class Argument>
const image_handle* bind_argument([[maybe_unused]] void* into, [[maybe_unused]] Argument&& given,
                                  [[maybe_unused]] std::size_t argument) {
  if constexpr (is_mirror<std::remove_cvref_t<Argument>>) {
    const image_handle& mirrored = ferry_image_of(given);
    require_on_current_gpu(mirrored, argument);
    bind_root<Parameter, std::remove_pointer_t<decltype(given.get())>>(into, mirrored, 0);
    return &mirrored;
  } else {
    if constexpr (!is_transient<std::remove_cvref_t<Argument>>) {
      bind_value<Parameter>(into, std::forward<Argument>(given), argument);
    }
    return nullptr;
  }
}

/// Call it once the kernel has been launched.
template <class Parameter, class Argument>
void note_use_of_root([[maybe_unused]] const Argument& given) {
  if constexpr (is_mirror<Argument> && pointer_type<stored<Parameter>>) {
    if constexpr (!std::is_const_v<std::remove_pointer_t<stored<Parameter>>>)
      ferry_image_of(given).note_root_may_change();
  }
}

/// The size of the first transient if it goes by value, so that the image keeps a copy and need not be read back.
template <class... Parameters, class... Arguments>
constexpr std::size_t first_value_size(type_list<Parameters...>, type_list<Arguments...>) {
  const auto size_for = []<class Parameter, class Argument>(type_list<Parameter, Argument>) -> std::size_t {
    if constexpr (is_transient<Argument>) {
      if constexpr (takes_root_by_value<Parameter, typename Argument::whole>) return sizeof(Parameter);
    }
    return 0;
  };
  constexpr bool transient_at[] = {is_transient<Arguments>...};
  const std::size_t sizes[] = {size_for(type_list<Parameters, Arguments>{})...};
  std::size_t index = 0;
  while (!transient_at[index]) ++index;
  return sizes[index];
}

template <class Parameter, class Argument, class List>
void bind_transient([[maybe_unused]] void* into, [[maybe_unused]] const image_handle& shared,
                    [[maybe_unused]] const List& all, [[maybe_unused]] std::size_t& next) {
  if constexpr (is_transient<Argument>) {
    bind_root<Parameter, typename Argument::whole>(into, shared, all.slot(next++) - detail::address_of(&all));
  }
}

/// Mirrors all the transients among the arguments as one image, and binds them.
template <class... Parameters, class... Arguments>
image_handle mirror_transients(type_list<Parameters...> parameters, void* const* into, stream on,
                               const Arguments&... arguments) {
  const auto all = transients_among(arguments...);
  image_handle shared({all, holder_view<std::remove_const_t<decltype(all)>>},
                      first_value_size(parameters, type_list<Arguments...>{}), {.stream = on});
  std::size_t next = 0;
  (bind_transient<Parameters, Arguments>(*into++, shared, all, next), ...);
  return shared;
}

}  // namespace ferry::detail
