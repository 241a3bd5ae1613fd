// Names functions and vtables so that another process can find them, wherever it has loaded their module: the program
// or a shared library. Neither call allocates.
#pragma once

#include "support/bytes.hpp"

#include <cstdint>
#include <optional>

namespace ferry::detail {

/// All but `offset` are digests of the module.
struct code_name {
  std::uint64_t headers;  ///< rules out most modules cheaply
  std::uint64_t build;    ///< of its build ID, or without one of all its code and constants
  std::uint64_t path;     ///< tells apart copies of one build, which have variables of their own
  std::uint64_t offset;
};

/// Empty if the address is in no module.
std::optional<code_name> name_code(address code) noexcept;

/// Empty if this process has no such module, or several and none at that path, or nothing at that offset.
std::optional<address> find_code(const code_name& name) noexcept;

}  // namespace ferry::detail
