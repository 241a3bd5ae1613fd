#include "transfer/code_map.hpp"

#include <ferry/error.hpp>

#include "support/text.hpp"

#include <algorithm>
#include <mutex>
#include <string>

namespace ferry::detail {

address code_map::to_device(const code_table& table, address on_host) {
  if (device_.runs_host_code() || on_host == 0) return on_host;
  const translation& found = resolve(table, on_host);
  if (table.functions == nullptr) return found.vtable.begin + (on_host - found.host);
  const std::span<const address> listed = table.functions();
  return found.functions[static_cast<std::size_t>(std::ranges::find(listed, on_host) - listed.begin())];
}

std::optional<address> code_map::to_host(const code_table& table, address on_device) {
  if (on_device == 0) return 0;
  if (table.functions == nullptr) return device_.runs_host_code() ? on_device : known_vtable_to_host(on_device);
  const std::span<const address> listed = table.functions();
  const std::span<const address> there = device_.runs_host_code() ? listed : resolve(table, 0).functions;
  const auto found = std::ranges::find(there, on_device);
  if (found == there.end()) return std::nullopt;
  return listed[static_cast<std::size_t>(found - there.begin())];
}

std::optional<address> code_map::known_vtable_to_host(address on_device) {
  const std::shared_lock lock(mutex_);
  for (const auto& [table, found] : known_) {
    if (found.vtable.contains(on_device - 1)) return found.host + (on_device - found.vtable.begin);
  }
  return std::nullopt;
}

const code_map::translation& code_map::resolve(const code_table& table, address sample) {
  {
    const std::shared_lock lock(mutex_);
    if (const auto found = known_.find(&table); found != known_.end()) return found->second;
  }
  const std::lock_guard lock(mutex_);
  if (const auto found = known_.find(&table); found != known_.end()) return found->second;
  return known_[&table] = locate(table, sample);
}

code_map::translation code_map::locate(const code_table& table, address /*sample*/) {
  throw error(table.functions != nullptr ? errc::unknown_function : errc::unknown_type, {},
              "no .cu file was compiled with the description of " + tidy_type_name(table.name) +
                  ", so its code is not on the GPU; include that description in the .cu file that has the kernels");
}

}  // namespace ferry::detail
