#pragma once

#ifdef FERRY_WITH_CUDA
#include <nvtx3/nvToolsExt.h>
#endif

namespace ferry::detail {

/// An NVTX range, for Nsight's timeline. With no profiler attached it costs a few nanoseconds.
class trace_range {
 public:
#ifdef FERRY_WITH_CUDA
  explicit trace_range(const char* name) noexcept { nvtxRangePushA(name); }
  ~trace_range() { nvtxRangePop(); }
#else
  explicit trace_range(const char* /*name*/) noexcept {}
#endif
  trace_range(const trace_range&) = delete;
  trace_range& operator=(const trace_range&) = delete;
};

}  // namespace ferry::detail
