// The interface through which ferry knows a container, or a wrapper such as `std::optional`.
//
// Each adapter is a file in detail/containers that specialises `container_adapter<C, template_named("std::name")>`
// with:
//
//   held                            a `type_list` of the types of its elements
//   has_pointers                    true if it has pointers of its own, which lead to the elements; false if the
//                                   elements lie in the object itself. Whether it is plain, and what a launch checks
//                                   in it, follow from these two
//   check_layout()                  null if a sample is laid out as the adapter expects, else the type's name
//   what<Element, Place>            the `facts` of an element rule on it
//   outline<Element, Place>(v, object)   as for a binding; see binding.hpp
//   follow(v, object, element, place)    as for a binding
//
// For kernels it may also have `begin`, `end`, `size`, `element_at`, `find` and `target`, which <ferry/containers.hpp>
// calls.
//
// `object` may be a temporary copy. So an adapter calls no member function of the container, and reads each pointer
// with `v.load`. The original of a slot is at `slot + v.home_distance`.
#pragma once

#include <ferry/detail/bridge/types.hpp>
#include <ferry/detail/describe/standard_types.hpp>

#include <type_traits>

namespace ferry::detail {

template <class C, template_id Template = template_of<C>>
struct container_adapter {};

template <class T>
using adapter_of = container_adapter<std::remove_cv_t<T>>;

/// Has an adapter, and no description of the user's, which would come first.
template <class T>
concept container = std::is_class_v<T> && !described<std::remove_cv_t<T>> && requires { typename adapter_of<T>::held; };

/// A container whose elements lie in the object itself.
template <class T>
concept inline_container = container<T> && !adapter_of<T>::has_pointers;

}  // namespace ferry::detail
