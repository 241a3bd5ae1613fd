#pragma once

#include <cassert>

/// Checks one of ferry's own invariants, unless NDEBUG is defined. A user's mistake is a `ferry::error` instead.
#define FERRY_ASSERT(...) assert((__VA_ARGS__))
