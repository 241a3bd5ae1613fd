#pragma once

#include "device/backend.hpp"

namespace ferry::detail {

/// A device whose memory is the heap, and whose streams finish each piece of work at once.
class host_backend : public backend {
 public:
  [[nodiscard]] device where() const noexcept override { return host; }

  void* allocate(stream on, std::size_t size, std::size_t alignment) override;
  void deallocate(stream on, void* block, std::size_t size, std::size_t alignment) noexcept override;
  [[nodiscard]] std::size_t memory_size() override;

  std::byte* allocate_pinned(std::size_t size) override;
  void free_pinned(std::byte* block) noexcept override;
  memory_info classify(address where) override;

  void copy(stream on, void* to, const void* from, std::size_t size) override;
  void copy_pieces(stream on, std::span<const piece> pieces) override;
  void fill_zero(stream on, void* first, std::size_t size) override;
  void find_differences(stream on, std::span<difference_scan> scans) override;
  void pack_differences(stream on, std::span<difference_scan> scans) override;

  stream create_stream() override { return nullptr; }
  void wait(stream /*on*/) override {}
  bool capturing(stream /*on*/) override { return false; }

  event create_event() override { return nullptr; }
  void destroy_event(event /*mark*/) noexcept override {}
  void record(stream /*on*/, event /*mark*/) override {}
  bool reached(event /*mark*/) override { return true; }
  void wait(event /*mark*/) override {}
  void order_after(stream /*on*/, event /*mark*/) override {}

  [[nodiscard]] bool runs_host_code() const noexcept override { return true; }
};

}  // namespace ferry::detail
