// Makes ferry's calls in the CUDA context that they belong to, and leaves the caller's as it was.
#pragma once

#include "device/cuda/cuda_driver.hpp"

namespace ferry::detail {

/// Makes `wanted` current until the end of the scope, and then restores the thread's context, or its lack of one.
class context_switch {
 public:
  context_switch(const cuda_driver& driver, CUcontext wanted) noexcept : driver_(driver), wanted_(wanted) {
    driver.current_context(&previous_);
    if (previous_ != wanted) driver.set_context(wanted);
  }
  context_switch(const context_switch&) = delete;
  context_switch& operator=(const context_switch&) = delete;
  ~context_switch() {
    if (previous_ != wanted_) driver_.set_context(previous_);
  }

 private:
  const cuda_driver& driver_;
  CUcontext wanted_;
  CUcontext previous_ = nullptr;
};

/// Orders later work on the stream `on` of the context `later` after the work so far on that of `earlier`. `on` is one
/// of the default streams, which are different streams in each context.
void order_default_streams(const cuda_driver& driver, stream on, CUcontext earlier, CUcontext later);

}  // namespace ferry::detail
