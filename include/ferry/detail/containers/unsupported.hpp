// The standard types that cannot travel. Their adapters only give the compile error.
#pragma once

#include <ferry/detail/containers/container_bindings.hpp>

namespace ferry::detail {

template <fault Problem>
struct refusing_adapter {
  using held = type_list<>;
  static constexpr bool has_pointers = true;

  template <class Element, class Place>
  static constexpr facts what{.problem = Problem};
};

template <class C, template_id Template>
  requires(is_instance_of<C>({"std::valarray", "std::list", "std::forward_list", "std::deque", "std::queue",
                              "std::priority_queue", "std::stack", "std::map", "std::multimap", "std::unordered_map",
                              "std::unordered_multimap", "std::set", "std::multiset", "std::unordered_set",
                              "std::unordered_multiset", "std::shared_ptr", "std::weak_ptr", "std::function"}))
struct container_adapter<C, Template> : refusing_adapter<fault::unsupported_container> {};

}  // namespace ferry::detail
