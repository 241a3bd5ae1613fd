#pragma once

#include <ferry/detail/bridge/image.hpp>

#include "fetch/allocations.hpp"
#include "fetch/device_copies.hpp"
#include "fetch/rule_inputs.hpp"
#include "walk/host_memory.hpp"

#include <unordered_map>

namespace ferry::detail {

/// A device's memory, as a walk reads it. The walk may follow pointers into the host's memory too, since a count may
/// lie there; it is for the caller to object to those.
class device_source final : public host_memory {
 public:
  /// Waits for the stream.
  device_source(device_context& device, stream on, const mapping_probe& mappings);

  /// Walks all that the root leads to, and collects the flaws.
  object_graph walk_from(const roots& from, const context& objects);

  [[nodiscard]] allocation_table& allocations() const noexcept { return allocations_; }
  [[nodiscard]] const device_copies& copies() const noexcept { return copies_; }
  [[nodiscard]] const rule_inputs& inputs() const noexcept { return inputs_; }

  [[nodiscard]] range usable_around(range block) const override;
  [[nodiscard]] refusal explain(const reference& pointer, range block, std::size_t usable) const override;
  [[nodiscard]] std::span<const std::byte> searchable(address first) const override;
  [[nodiscard]] std::optional<refusal> search_further(range searched) const override;
  [[nodiscard]] vtable_lookup vtable_of(address object) const override;
  [[nodiscard]] vtable_lookup adopt_vtables(address object, const code_table& table) const override;
  [[nodiscard]] std::optional<address> code_on_host(const code_table& table, address value) const override;
  [[nodiscard]] element_bytes read(range bytes, copy_buffer& /*room*/) const override {
    return copies_.at(bytes.begin);
  }
  [[nodiscard]] std::size_t turns_since_flawed(range object) const override {
    return inputs_.turns_since_flawed(object);
  }

  [[nodiscard]] bool is_in_place(range bytes) const override;
  [[nodiscard]] std::optional<broken_chain> check_rule(const site& entry, const std::byte* self) const override;

  void prepare(const object_graph& walking, range frames) override;
  void extend_searches(const object_graph& walking, std::span<const range> searched) override;
  void prepare_turn(const object_graph& walking, std::span<const waiting_frame> frames,
                    std::span<const waiting_entry> entries) override;

 private:
  [[nodiscard]] bool has_host_vtables(const allocation_info& in) const noexcept {
    return device_.device().runs_host_code() || in.kind == address_kind::host_only;
  }
  void claim_frames(const object_graph& walking, range frames, std::size_t read_ahead,
                    device_copies::page_list& pages) const;

  device_context& device_;
  mutable allocation_table allocations_;
  device_copies copies_;
  rule_inputs inputs_;
  device_copies::page_list pages_;
  std::unordered_map<address, std::size_t> long_searches_;  // how far each may go
  mutable std::atomic<bool> has_met_device_vtables_{false};
};

}  // namespace ferry::detail
