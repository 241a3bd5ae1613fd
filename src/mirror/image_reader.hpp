#pragma once

#include "plan/address_map.hpp"
#include "support/buffer.hpp"
#include "transfer/engine.hpp"

#include <mutex>
#include <span>
#include <unordered_map>
#include <vector>

namespace ferry::detail {

/// Reads bytes of the image that no plan foresaw. It downloads whole pages and keeps them, so a long chain of nodes
/// costs few copies. Any thread may call it.
class image_reader {
 public:
  image_reader(const device_image& link, const address_map& image) : link_(link), image_(image) {}

  /// Downloads, at once, the pages of these host ranges that it lacks. Each lies in one run.
  void prefetch(std::span<const range> host) const;
  /// What the device holds for those host bytes, which lie in one run.
  void read(range host, std::byte* into) const;

 private:
  static constexpr std::size_t page_size = 4 * kib;

  const device_image& link_;
  const address_map& image_;
  mutable std::mutex mutex_;
  mutable std::unordered_map<std::uint64_t, const std::byte*> pages_;  // by their numbers
  mutable std::vector<buffer<std::byte>> storage_;
};

/// Brings the copy in the image of a root that lives in a symbol up to date, so that it can be downloaded.
void refresh_symbol_copy(const device_image& link, const address_map& image);

}  // namespace ferry::detail
