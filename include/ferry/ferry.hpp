// Everything that plain C++ can use. <ferry/cuda.cuh> adds kernels and symbols, and <ferry/mpi.hpp> other machines.
#pragma once

#include <ferry/detail/device_std.hpp>  // before any standard header

#include <ferry/append.hpp>
#include <ferry/clone.hpp>
#include <ferry/containers.hpp>
#include <ferry/describe.hpp>
#include <ferry/detail/launch/without_cuda_header.hpp>
#include <ferry/device.hpp>
#include <ferry/error.hpp>
#include <ferry/fetch.hpp>
#include <ferry/mirror.hpp>
#include <ferry/options.hpp>
#include <ferry/parts.hpp>
#include <ferry/resources.hpp>
#include <ferry/rules.hpp>
#include <ferry/statistics.hpp>
#include <ferry/transfer.hpp>
#include <ferry/version.hpp>
