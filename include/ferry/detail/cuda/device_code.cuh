// The device half of a code table, which announce.hpp includes in .cu files. Whatever is located here has internal
// linkage, because without -rdc each file is a module of its own, with its own numbering of functions.
//
// nvcc emits a vtable only if device code constructs or destroys an object of the class, and most classes have no
// constructor that a kernel could call. So ferry derives a twin, which adds and overrides nothing and therefore has an
// equal vtable. Between the two stands a class whose constructors delegate to one that is never defined, so that no
// constructor of the user's class is even named. A kernel that constructs the twin is compiled, and never launched;
// the vtable is looked up by name in that kernel's module. A final class has no twin, and its own members must do.
#pragma once

#include <ferry/detail/bridge/code_table.hpp>
#include <ferry/detail/describe/has_vtable.hpp>

#include <cuda_runtime.h>

#include <new>
#include <type_traits>
#include <utility>

#pragma GCC system_header  // the twin's bases are never initialised
#pragma nv_diagnostic push
#pragma nv_diag_suppress 114, 177

namespace ferry::detail {

template <class T>
struct unconstructed : T {
  explicit unconstructed(int) noexcept;

  // Inlining would show the optimiser that they cannot return, and it would drop the store of the twin's vtable.
#pragma nv_exec_check_disable
  __host__ __device__ __noinline__ unconstructed() noexcept : unconstructed(0) {}
#pragma nv_exec_check_disable
  __host__ __device__ __noinline__ unconstructed(unconstructed&&) noexcept : unconstructed(0) {}
};

/// Its constructors exist if they can initialise the virtual bases.
template <class T>
struct twin : unconstructed<T> {
  twin() = default;
  twin(twin&&) = default;
};

template <class T>
concept derivable = !std::is_final_v<T> && (std::is_destructible_v<T> || !std::has_virtual_destructor_v<T>);

/// A copy that may throw is never tried: that of a vector of `unique_ptr` is declared, but does not compile.
#pragma nv_exec_check_disable
template <class T>
__host__ __device__ void use_vtable(void* room, T* object) {
  if constexpr (requires { requires noexcept(::new (room) T(static_cast<T&&>(*object))); }) {
    ::new (room) T(static_cast<T&&>(*object));
  } else if constexpr (std::is_default_constructible_v<T>) {
    ::new (room) T;
  } else if constexpr (std::is_destructible_v<T>) {
    object->T::~T();
  }
}

namespace {

template <class T>
__global__ void keep_vtable(void* room, T* object) {
  use_vtable(room, object);
}

using any_function = void (*)();

template <auto... Functions>
__device__ any_function device_functions[sizeof...(Functions) + 1] = {reinterpret_cast<any_function>(Functions)...};

inline void note_status(device_code& found, cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();
  found.status = status;
  found.status_name = cudaGetErrorName(status);
}

template <class T>
struct locator {
  static device_code locate() {
    using emitted = std::conditional_t<derivable<T>, twin<T>, T>;
    device_code found;
    cudaFunction_t kernel = nullptr;
    note_status(found, cudaGetFuncBySymbol(&kernel, reinterpret_cast<const void*>(&keep_vtable<emitted>)));
    found.kernel = kernel;
    found.twin = &type_info_of<emitted>();
    return found;
  }
};

template <auto... Functions>
struct locator<function_list<Functions...>> {
  static device_code locate() {
    device_code found;
    note_status(found,
                cudaGetSymbolAddress(&found.functions, static_cast<const void*>(device_functions<Functions...>)));
    return found;
  }
};

template <class T>
const device_half half_of(code_of<T>, __BASE_FILE__, &locator<T>::locate);

/// Deducing its type instantiates its body.
template <class T>
auto enlist() {
  return &half_of<T>;
}

}  // namespace

template <class T>
inline constexpr bool is_function_list = false;
template <auto... Functions>
inline constexpr bool is_function_list<function_list<Functions...>> = true;

/// The conditions are not a constraint, whose answer for a class that is still incomplete would be remembered.
template <class T, std::size_t = sizeof(T),
          class = std::enable_if_t<is_function_list<T> || (has_vtable<T> && !std::is_abstract_v<T>)>,
          class = decltype(enlist<T>())>
void announce(const volatile T*);

struct list_entries;

/// nvcc compiles device code for a `function<>()` only once the entries that hold it are instantiated, which a file
/// with no mirror would never do. This is instantiated at the end of the file, when the description is there.
template <class T, class List = list_entries>
void instantiate_entries() {
  if constexpr (described<T>) {
    static_cast<void>(sizeof(::ferry_description<T>::ferry_entries(std::declval<const T&>(), List{})));
  }
}

template <class T>
auto instantiate_entries_later() {
  return &instantiate_entries<T>;
}

template <class T, std::size_t = sizeof(T), class = decltype(instantiate_entries_later<T>())>
void announce(const volatile T*, int = 0);

}  // namespace ferry::detail

#pragma nv_diagnostic pop
