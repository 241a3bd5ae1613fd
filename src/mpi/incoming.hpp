// Makes a clone of a message, trusting none of its sizes, offsets or addresses.
#pragma once

#include "mpi/wire.hpp"

namespace ferry::detail {

[[noreturn]] void refuse_message(const wire_type& expected, int sender, const std::string& problem);

/// Throws `errc::type_mismatch`, or the error that the sender met.
cloned open_message(clone_memory message, std::size_t size, const wire_type& expected, int sender);

}  // namespace ferry::detail
