// Finds the padding in a class, so that what happens to lie there is not taken for a pointer.
#pragma once

#include <ferry/detail/bridge/unlisted_table.hpp>
#include <ferry/detail/describe/member_names.hpp>

#include <cstddef>
#include <type_traits>

namespace ferry::detail {

/// The compiler writes code for each gap, hence the limit on the size.
template <class T>
concept has_known_padding = sizeof(T) <= 4096 && !std::is_abstract_v<T>;

/// Does nothing under clang, which cannot tell.
template <has_known_padding T>
void mark_padding([[maybe_unused]] unlisted_table& table) {
#if __has_builtin(__builtin_clear_padding)
  unmade<T> mask;
  __builtin_memset(static_cast<void*>(&mask), 0xFF, sizeof mask);
  __builtin_clear_padding(&mask);
  table.mark_padding({reinterpret_cast<const unsigned char*>(&mask), sizeof mask});
#endif
}

}  // namespace ferry::detail
