// The untemplated half of the check for host pointers in what goes to a GPU. src/launch/reachable.cpp implements it.
#pragma once

#include <ferry/detail/bridge/visitor.hpp>

#include <cstddef>
#include <string_view>

namespace ferry::detail {

/// Where a value is going, for the message.
struct destination {
  std::size_t argument = 0;  ///< counted from 1
  std::string_view symbol = {};
  bool is_array = false;
  std::size_t first_index = 0;
};

/// Throws `errc::host_pointer` unless the pointer is null or the current GPU can reach it.
void require_reachable(address pointer, const destination& to);

/// The same for every pointer in those elements that is not skipped. None is followed.
void require_reachable(const view& elements, const void* first, std::size_t count, const destination& to);

}  // namespace ferry::detail
