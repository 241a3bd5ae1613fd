// Reads the words of a container, in host or device code, and checks that they are where its adapter expects them. The
// checks are header code, because the caller's standard library is the one that matters.
#pragma once

#include <ferry/detail/bridge/host_device.hpp>
#include <ferry/detail/bridge/layout_error.hpp>
#include <ferry/detail/bridge/types.hpp>
#include <ferry/detail/bridge/visitor.hpp>

#include <cstddef>
#include <cstring>
#include <initializer_list>

namespace ferry::detail {

inline constexpr std::size_t word_size = sizeof(address);

template <class T>
FERRY_DETAIL_HOST_DEVICE const std::byte* object_bytes(const T& object) {
  return &reinterpret_cast<const std::byte&>(object);
}

/// The `T` at `offset`, which is aligned for it. The host copies it out, because the standard library may just have
/// stored it as another type. A GPU would do that byte by byte.
template <class T>
FERRY_DETAIL_HOST_DEVICE T read_at(const void* object, std::size_t offset = 0) {
#ifdef __CUDA_ARCH__
  return *reinterpret_cast<const T*>(static_cast<const std::byte*>(object) + offset);
#else
  T value;
  std::memcpy(&value, static_cast<const std::byte*>(object) + offset, sizeof value);
  return value;
#endif
}

FERRY_DETAIL_HOST_DEVICE inline const std::byte* pointer_at(const void* object, std::size_t offset = 0) {
  return read_at<const std::byte*>(object, offset);
}

inline address word_at(const void* object, std::size_t index) { return read_at<address>(object, index * word_size); }

template <class C>
struct template_parts;

/// Gives a layout check a sample of the same template, whose header ferry need not include.
template <template <class...> class Template, class... Arguments>
struct template_parts<Template<Arguments...>> {
  using arguments = type_list<Arguments...>;
  template <class... Others>
  using with = Template<Others...>;
};

template <class C, class... Arguments>
using sample_of = typename template_parts<C>::template with<Arguments...>;

/// A container that is never constructed, but given the words that its adapter expects. A layout check asks it what it
/// holds, which compiles far less of the library than a live one does.
template <class C>
union sample_from_words {
  explicit sample_from_words(std::initializer_list<address> words) {
    std::memcpy(bytes, words.begin(), words.size() * word_size);
  }
  sample_from_words(const sample_from_words&) = delete;
  sample_from_words& operator=(const sample_from_words&) = delete;
  ~sample_from_words() {}  // NOLINT(modernize-use-equals-default): that would be deleted

  std::byte bytes[sizeof(C) + 8 * word_size] = {};  // room for the words, even if `C` is not as expected
  C object;
};

/// Runs an adapter's check until it has passed. It takes no lock, which a child of `fork` might find held.
template <const char* (*Check)()>
void require_known_layout() {
  static constinit bool is_known = false;
  if (__atomic_load_n(&is_known, __ATOMIC_RELAXED)) return;
  if (const char* problem = Check()) refuse_layout(problem);
  __atomic_store_n(&is_known, true, __ATOMIC_RELAXED);
}

}  // namespace ferry::detail
