// Whether objects of a class hold a vtable pointer.
//
// A class with a virtual base holds one even if it has no virtual function, and no standard trait tells. Such a class
// is known by not growing when a virtual function is added to it.
#pragma once

#include <type_traits>

#pragma GCC system_header  // the probe's destructor is whatever its base gives it

namespace ferry::detail {

template <class T>
struct with_virtual_function : T {
  virtual void ferry_probe() {}
};

template <class T>
concept may_have_virtual_base =
    !std::is_aggregate_v<T> && !std::is_standard_layout_v<T> && !std::is_trivially_copy_constructible_v<T>;

/// Nothing can be derived from it to find out, so its words are looked at when it travels.
template <class T>
concept may_hide_vtable = std::is_final_v<T> && may_have_virtual_base<T>;

template <class T>
concept has_vtable = std::is_class_v<T> &&
                     (std::is_polymorphic_v<T> || (!std::is_final_v<T> && may_have_virtual_base<T> &&
                                                   sizeof(with_virtual_function<std::remove_cv_t<T>>) == sizeof(T)));

}  // namespace ferry::detail
