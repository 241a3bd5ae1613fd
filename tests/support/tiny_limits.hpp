#pragma once

#include <ferry/resources.hpp>

#include "support/parallel.hpp"

#include <cstddef>

namespace test {

/// Until the end of the scope, small structures take the paths of large ones: several threads plan them, and their
/// objects and pointers straddle the edges of staging buffers.
class tiny_limits {
 public:
  explicit tiny_limits(unsigned threads = 3, std::size_t staging_bytes = 16384, std::size_t grain = 1)
      : grain_(ferry::detail::parallel_grain.exchange(grain)) {
    ferry::set_limits({.threads = threads, .staging_bytes = staging_bytes});
  }
  tiny_limits(const tiny_limits&) = delete;
  tiny_limits& operator=(const tiny_limits&) = delete;
  ~tiny_limits() {
    ferry::set_limits({});
    ferry::detail::parallel_grain = grain_;
  }

 private:
  std::size_t grain_;
};

}  // namespace test
