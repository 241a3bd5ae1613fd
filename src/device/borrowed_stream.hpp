#pragma once

#include "device/device_context.hpp"

namespace ferry::detail {

/// One of ferry's own streams, until the end of the scope. Unlike the per-thread default stream, it is the same stream
/// on every thread.
class borrowed_stream {
 public:
  explicit borrowed_stream(device_context& lender) : lender_(lender), stream_(lender.borrow_stream()) {}
  borrowed_stream(const borrowed_stream&) = delete;
  borrowed_stream& operator=(const borrowed_stream&) = delete;
  ~borrowed_stream() { lender_.return_stream(stream_); }

  [[nodiscard]] stream get() const noexcept { return stream_; }

 private:
  device_context& lender_;
  stream stream_;
};

}  // namespace ferry::detail
