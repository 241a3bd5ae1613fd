// Refuses host pointers in values that go to a GPU as they are: kernel arguments, and what is written to a symbol.
#pragma once

#include <ferry/detail/containers/container_bindings.hpp>
#include <ferry/detail/describe/has_vtable.hpp>

#include <cstddef>
#include <string_view>
#include <type_traits>

namespace ferry::detail {

/// Where a value is going, for the message.
struct destination {
  std::size_t argument = 0;  ///< counted from 1
  std::string_view symbol = {};
  bool is_array = false;
  std::size_t first_index = 0;
};

/// Throws `errc::host_pointer` unless the pointer is null or the current GPU can reach it.
void require_reachable(address pointer, const destination& to);

/// The same for every pointer in those elements that is not skipped. None is followed.
void require_reachable(const view& elements, const void* first, std::size_t count, const destination& to);

template <class T>
concept object_pointer = pointer_type<T> && !std::is_function_v<pointee<T>>;

template <class T>
concept inline_array = std::is_bounded_array_v<T> || standard<T, standard_kind::array>;

template <inline_array T>
using inline_element = std::remove_cvref_t<decltype(std::declval<T&>()[0])>;

/// The rule that shows the pointers of a `T`, or nothing if it has none that ferry can know of. Unlike a mirror's root,
/// such a value needs no description.
template <class T>
constexpr auto revealing_rule() {
  if constexpr (object_pointer<T>) {
    return keep_rule{};
  } else if constexpr (inline_array<T>) {
    using inner = decltype(revealing_rule<inline_element<T>>());
    if constexpr (!std::is_void_v<inner>) return each_rule<inner>{};
  } else if constexpr (described<T>) {
    if constexpr (!plain<T>) return nested_rule{};
  } else if constexpr (standard<T, standard_kind::span>) {
    return each_rule<keep_rule>{};
  } else if constexpr (standard<T, standard_kind::vector> || standard<T, standard_kind::string> ||
                       standard<T, standard_kind::string_view>) {
    if constexpr (binding<T, each_rule<keep_rule>, place<>>::what.problem == fault::none) return each_rule<keep_rule>{};
  }
}

/// Whether a vtable pointer lies in a `T`, as far as the compiler can see with no description.
template <class T>
constexpr bool shows_vtable() {
  if constexpr (c_array_type<T>) {
    return shows_vtable<bare<typename c_array<T>::element>>();
  } else if constexpr (standard<T, standard_kind::array> || standard<T, standard_kind::optional>) {
    return shows_vtable<bare<typename T::value_type>>();
  } else if constexpr (standard<T, standard_kind::pair>) {
    return shows_vtable<bare<typename T::first_type>>() || shows_vtable<bare<typename T::second_type>>();
  } else if constexpr (std::is_class_v<T> && std::is_aggregate_v<T> && !std::is_standard_layout_v<T>) {
    return
        []<class... Members>(type_list<Members...>) { return (shows_vtable<bare<Members>>() || ...); }(members_of<T>{});
  } else {
    return has_vtable<T>;
  }
}

template <class T>
void require_reachable_in([[maybe_unused]] const T* first, [[maybe_unused]] std::size_t count,
                          [[maybe_unused]] const destination& to) {
  using shown_by = decltype(revealing_rule<T>());
  static_assert(!std::is_void_v<shown_by> || !shows_vtable<T>(),
                "ferry: an object with virtual functions or bases would carry the host's vtable pointer to the GPU; "
                "describe its class, and pass a mirror or in(object)");
  if constexpr (object_pointer<T>) {
    if (!to.is_array) return require_reachable(address_of(*first), to);
  }
  if constexpr (!std::is_void_v<shown_by>) require_reachable(*view_of<T, shown_by>(), first, count, to);
}

}  // namespace ferry::detail
