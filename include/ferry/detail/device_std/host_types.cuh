// The types whose members only the host can call, and how device code that reaches one is refused.
#pragma once
#pragma GCC system_header

// These are never defined. So the build fails only if a kernel can reach one, and the name that ptxas or nvlink cannot
// resolve is the message.
extern "C" {
[[noreturn]] __host__ __device__ void ferry_error_this_algorithm_is_host_only();
[[noreturn]] __host__ __device__ void ferry_error_the_members_of_this_container_are_host_only();
[[noreturn]] __host__ __device__ void ferry_error_only_the_host_can_copy_or_move_these_elements();
}

// clang-format off
namespace std {

template <class> class shared_ptr;
template <class> class weak_ptr;
template <class> class valarray;
template <class, class> class queue;
template <class, class> class stack;
template <class, class, class> class priority_queue;

#ifndef _GLIBCXX_DEBUG  // whose containers are other templates
_GLIBCXX_BEGIN_NAMESPACE_CXX11
template <class, class> class list;
_GLIBCXX_END_NAMESPACE_CXX11
template <class, class> class deque;
template <class, class> class forward_list;
template <class, class, class> class set;
template <class, class, class> class multiset;
template <class, class, class, class> class map;
template <class, class, class, class> class multimap;
template <class, class, class, class> class unordered_set;
template <class, class, class, class> class unordered_multiset;
template <class, class, class, class, class> class unordered_map;
template <class, class, class, class, class> class unordered_multimap;
#endif

}  // namespace std
// clang-format on

namespace ferry::detail::device_std {

template <class T, template <class...> class Template>
inline constexpr bool is_instance = false;
template <class... Arguments, template <class...> class Template>
inline constexpr bool is_instance<Template<Arguments...>, Template> = true;

template <class T, template <class...> class... Templates>
concept instance_of = (is_instance<T, Templates> || ...);

template <class T>
concept host_container =
#ifndef _GLIBCXX_DEBUG
    instance_of<T, std::list, std::deque, std::forward_list, std::set, std::multiset, std::map, std::multimap,
                std::unordered_set, std::unordered_multiset, std::unordered_map, std::unordered_multimap> ||
#endif
    instance_of<T, std::valarray, std::queue, std::stack, std::priority_queue>;

template <class T>
concept host_only = host_container<T> || instance_of<T, std::shared_ptr, std::weak_ptr>;

/// Has a destructor that is not constexpr, as does each class that holds a `host_only` member.
template <class T>
concept host_managed = std::is_class_v<T> && !__is_literal_type(T) && !__has_trivial_destructor(T);

constexpr void refuse_to_copy() {
  if (!__builtin_is_constant_evaluated()) ferry_error_only_the_host_can_copy_or_move_these_elements();
}

/// Refuses, and has the type of an element.
template <class Container>
constexpr const typename Container::value_type& element_of(const Container&) {
  ferry_error_the_members_of_this_container_are_host_only();
}

}  // namespace ferry::detail::device_std
