// Translates the addresses of functions and vtables between the host and a device.
#pragma once

#include <ferry/detail/bridge/code_table.hpp>

#include "device/backend.hpp"

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

namespace ferry::detail {

/// Any thread may make any call. Only a table's first use takes a lock.
class code_map {
 public:
  explicit code_map(backend& device) : device_(device) {}

  /// `on_host` is one of the table's. Throws, with no path, if the table has no device half, or halves that disagree.
  address to_device(const code_table& table, address on_host);

  /// Empty if it is none of the table's, or if the table is of a class of which no host object has been visited.
  std::optional<address> to_host(const code_table& table, address on_device);

  /// Empty if it points into none of the vtables that have been translated so far.
  std::optional<address> known_vtable_to_host(address on_device);

 private:
  struct translation {
    const code_table* table;
    const device_half* halves;  ///< as they were then: a library that is loaded later may add one
    std::vector<address> on_host;
    std::vector<address> on_device;
    std::unique_ptr<const translation> older;

    [[nodiscard]] std::optional<address> to_host(address value) const;
  };

  const translation& resolve(const code_table& table);
  void locate_functions(translation& made);
  void locate_vtable(translation& made);
  std::vector<device_code> locate_halves(const translation& made);
  std::vector<address> read(range words);

  backend& device_;
  std::mutex mutex_;
  stream reading_ = nullptr;
  std::unique_ptr<const translation> known_;
  std::atomic<const translation*> newest_{nullptr};
};

}  // namespace ferry::detail
