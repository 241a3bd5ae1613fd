// Earlier and later states of the structure, on which rules are run to learn what a partial transfer does to counts.
#pragma once

#include "mirror/copied_host.hpp"
#include "mirror/image_reader.hpp"
#include "mirror/mirror_call.hpp"

#include <span>

namespace ferry::detail {

/// The structure as transfers have left it, or as they will once `pushed` has moved.
class transferred_host final : public copied_host {
 public:
  explicit transferred_host(const mirror_call& call, std::span<const range> pushed = {});

  [[nodiscard]] std::span<const std::byte> searchable(address first) const override;

 private:
  void assemble(range bytes, std::byte* into) const override;

  const transfer_history& history_;
  image_reader reader_;
  std::span<const range> pushed_;
  bool reads_host_ = true;
  mutable copy_buffer searched_;
};

/// The host, but with the values that partial transfers last moved in place of those that are about to be pushed.
class host_before_push final : public copied_host {
 public:
  host_before_push(const mirror_call& call, std::span<const range> pushed)
      : copied_host(call.bounds()), history_(call.history()), pushed_(pushed) {}

 private:
  void assemble(range bytes, std::byte* into) const override;

  const transfer_history& history_;
  std::span<const range> pushed_;
};

}  // namespace ferry::detail
