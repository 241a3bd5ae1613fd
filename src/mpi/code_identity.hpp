// Names functions and vtables so that another process of the same program can find them, wherever it was loaded.
#pragma once

#include "mpi/wire.hpp"
#include "support/bytes.hpp"

#include <cstdint>
#include <optional>
#include <vector>

namespace ferry::detail {

/// The program and its shared libraries, as they are loaded now. A module's identity digests its build ID and its
/// program headers, so a different build of it is a different module.
class loaded_modules {
 public:
  loaded_modules();

  /// Empty if the address is in no module.
  [[nodiscard]] std::optional<code_slot> name(std::uint64_t offset, address code) const noexcept;

  /// Empty if this process has no such module, or nothing at that place in it.
  [[nodiscard]] std::optional<address> find(const code_slot& named) const noexcept;

 private:
  struct loaded_segment {
    std::uint64_t module;
    address module_base;
    range addresses;
  };

  std::vector<loaded_segment> segments_;
};

}  // namespace ferry::detail
