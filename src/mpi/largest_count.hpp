#pragma once

#include "support/bytes.hpp"

#include <atomic>
#include <cstddef>

namespace ferry::detail {

/// The most bytes that one MPI count stands for. Tests lower it, so that small messages take the path of huge ones.
inline std::atomic<std::size_t> largest_mpi_count{1024 * mib};

}  // namespace ferry::detail
