// The standard types that cannot travel. Their adapters only give the compile error.
#pragma once

#include <ferry/detail/containers/container_bindings.hpp>

namespace ferry::detail {

template <mistake Problem>
struct refusing_adapter {
  using held = type_list<>;
  static constexpr bool has_pointers = true;

  template <class Element, class Place>
  static constexpr facts what{.problem = Problem};
};

inline constexpr template_set erasing_templates{"std::function", "std::move_only_function", "std::any"};

template <class C, template_id Template>
  requires(erasing_templates.has(Template))
struct container_adapter<C, Template> : refusing_adapter<mistake::erased_type> {};

inline constexpr template_set host_resource_templates{"std::mutex",
                                                      "std::recursive_mutex",
                                                      "std::timed_mutex",
                                                      "std::recursive_timed_mutex",
                                                      "std::shared_mutex",
                                                      "std::shared_timed_mutex",
                                                      "std::condition_variable",
                                                      "std::thread",
                                                      "std::jthread",
                                                      "std::future",
                                                      "std::shared_future",
                                                      "std::promise",
                                                      "std::exception_ptr",
                                                      "std::locale",
                                                      "std::basic_regex",
                                                      "std::filesystem::path",
                                                      "std::basic_ifstream",
                                                      "std::basic_ofstream",
                                                      "std::basic_fstream",
                                                      "std::basic_istringstream",
                                                      "std::basic_ostringstream",
                                                      "std::basic_stringstream"};

template <class C, template_id Template>
  requires(host_resource_templates.has(Template))
struct container_adapter<C, Template> : refusing_adapter<mistake::host_resource> {};

}  // namespace ferry::detail
