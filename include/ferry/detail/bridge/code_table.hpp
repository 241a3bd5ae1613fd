// Addresses of code differ between the host and a GPU. A code table stands for one set of them: the functions that a
// `function<>()` lists, or the vtable of one class.
#pragma once

#include <ferry/detail/bridge/type_name.hpp>
#include <ferry/detail/bridge/types.hpp>
#include <ferry/detail/bridge/visitor.hpp>

#include <cstddef>
#include <span>
#include <string_view>
#include <typeinfo>
#include <vector>

namespace ferry::detail {

/// Where one .cu file's copy of a table's code is on the current GPU.
struct device_code {
  int status = 0;  ///< a `cudaError_t`
  const char* status_name = nullptr;
  void* functions = nullptr;             ///< an array of their addresses, in device memory
  void* kernel = nullptr;                ///< for a vtable: the `CUfunction` of a kernel in the module that holds it
  const std::type_info* twin = nullptr;  ///< the class whose vtable may stand in for it
};

struct code_table;

/// One .cu file's half of a code table. It has static storage.
struct device_half {
  device_half(code_table& table, const char* source_file, device_code (*locator)()) noexcept;

  const char* file;
  /// It is header code, because kernels are registered with the application's instance of the runtime.
  device_code (*locate)();
  const device_half* next;
};

/// Learnt from the first object of a class that is visited.
struct vtable_facts {
  struct pointer {
    std::size_t offset;
    address value;
  };
  std::vector<pointer> pointers;  ///< the first is at offset 0
  /// The vtable starts at least this many words before the first one's target; exactly so if there is no other.
  std::size_t least_prefix;
};

/// `halves` and `vtable` are read and written atomically.
struct code_table {
  std::string_view name;
  std::size_t object_size;                  ///< 0 for functions
  const std::type_info& (*type)();          ///< null for functions
  std::span<const address> (*functions)();  ///< null for a vtable
  const device_half* halves = nullptr;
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

}  // namespace ferry::detail
