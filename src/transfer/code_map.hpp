// Translates the addresses of functions and vtables between the host and a device.
#pragma once

#include <ferry/detail/code_table.hpp>

#include "backend/backend.hpp"

#include <map>
#include <optional>
#include <shared_mutex>
#include <vector>

namespace ferry::detail {

class code_map {
 public:
  explicit code_map(backend& device) : device_(device) {}

  /// `on_host` is one of the table's. Throws, with no path, if the table's device half is missing.
  address to_device(const code_table& table, address on_host);

  /// Empty if it is none of the table's.
  std::optional<address> to_host(const code_table& table, address on_device);

  /// Empty if it points into none of the vtables that have been translated so far.
  std::optional<address> known_vtable_to_host(address on_device);

 private:
  /// For a vtable, `host` is the start of the host's.
  struct translation {
    std::vector<address> functions;
    range vtable;
    address host = 0;
  };

  const translation& resolve(const code_table& table, address sample);
  translation locate(const code_table& table, address sample);

  backend& device_;
  std::shared_mutex mutex_;
  std::map<const code_table*, translation> known_;
};

}  // namespace ferry::detail
