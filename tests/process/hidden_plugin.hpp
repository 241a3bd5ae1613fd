#pragma once

#include <ferry/options.hpp>

#include <cstddef>

struct Sizes {
  std::size_t n;
};

/// Mirrors `Sizes::n` values, for which it needs a `Sizes` in the context, and returns one from the middle of the
/// image.
extern "C" [[gnu::visibility("default")]] float middle_value(float* values, const ferry::options& settings);
