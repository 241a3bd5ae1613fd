#pragma once

#include <string>

namespace ferry::detail {

/// Throws an error that gives the status's name, its usual cause and the cure. `doing` says what failed.
[[noreturn]] void throw_cuda_error(int status, const std::string& doing);

}  // namespace ferry::detail
