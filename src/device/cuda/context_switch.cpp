#include "device/cuda/context_switch.hpp"

#include "device/cuda/cuda_status.hpp"
#include "support/assert.hpp"

#include <memory>

namespace ferry::detail {

void order_default_streams(const cuda_driver& driver, stream on, CUcontext earlier, CUcontext later) {
  FERRY_ASSERT(is_default_stream(on));
  const char* const doing = "ordering the default streams of two contexts";
  const context_switch in_earlier(driver, earlier);
  cudaEvent_t created = nullptr;
  require(cudaEventCreateWithFlags(&created, cudaEventDisableTiming), doing);
  const auto destroy = [](cudaEvent_t spent) { succeeded(cudaEventDestroy(spent)); };
  const std::unique_ptr<CUevent_st, decltype(destroy)> mark(created, destroy);
  require(cudaEventRecord(mark.get(), on), doing);
  const context_switch in_later(driver, later);
  require(cudaStreamWaitEvent(on, mark.get(), 0), doing);
}

}  // namespace ferry::detail
