// Addresses of code differ between the host and a GPU. A code table stands for one set of them: the functions that a
// `function<>()` lists, or the vtable of one class.
//
// Its device half exists only if a .cu file saw the description. Such a file sees one more overload of `announce`,
// which is never chosen; merely considering it instantiates a variable whose initialiser fills in `locate`. Every
// definition is thus the same in .cpp and .cu files, as the one-definition rule demands.
#pragma once

#include <ferry/detail/type_name.hpp>
#include <ferry/detail/visitor.hpp>

#include <cstddef>
#include <span>
#include <string_view>
#include <typeinfo>
#include <vector>

namespace ferry::detail {

/// Where a table's code is on the current GPU.
struct device_code {
  address* functions = nullptr;  ///< filled in with one address for each function
  void* kernel = nullptr;        ///< for a vtable: the `CUfunction` of a kernel in the module that holds it
};

/// Learnt from the first object of a class that is visited.
struct vtable_facts {
  address primary;                   ///< the value of its first word
  std::vector<std::size_t> offsets;  ///< of all its vtable pointers
};

struct code_table {
  std::string_view name;
  std::size_t object_size;  ///< 0 for functions
  const std::type_info& (*type)();
  std::span<const address> (*functions)();
  /// Returns a `cudaError_t`. It is header code, because kernels are registered with the application's runtime.
  int (*locate)(device_code&) = nullptr;
  const vtable_facts* vtable = nullptr;
};

template <auto... Functions>
struct function_list {};

template <auto... Functions>
std::span<const address> host_functions() {
  static const address all[] = {reinterpret_cast<address>(Functions)..., 0};
  return {all, sizeof...(Functions)};
}

template <class T>
const std::type_info& type_info_of() {
#ifdef __cpp_rtti
  return typeid(T);
#else
  static_assert(never<T>, "ferry: classes with virtual functions need RTTI; compile without -fno-rtti");
#endif
}

template <class T>
inline constinit code_table code_of{type_name<T>(), sizeof(T), &type_info_of<T>, nullptr};

template <auto... Functions>
inline constinit code_table code_of<function_list<Functions...>>{type_name<function_list<Functions...>>(), 0, nullptr,
                                                                 &host_functions<Functions...>};

template <class T>
constexpr void announce(const T*) {}

}  // namespace ferry::detail

#ifdef __CUDACC__
#include <ferry/detail/device_code.cuh>
#endif

namespace ferry::detail {

template <class T>
code_table& vtable_of() {
  announce(static_cast<const T*>(nullptr));
  return code_of<T>;
}

}  // namespace ferry::detail
