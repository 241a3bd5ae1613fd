// All of <ferry/ferry.hpp>, and what needs CUDA's own headers: checked calls and launches, and symbols.
#pragma once

#include <ferry/detail/device_std.hpp>  // before any standard header

#include <ferry/cuda/check.cuh>
#include <ferry/cuda/launch.cuh>
#include <ferry/cuda/memory.cuh>
#include <ferry/cuda/symbol.cuh>
#include <ferry/ferry.hpp>
#include <ferry/mutex.hpp>
