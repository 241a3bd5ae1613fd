// Driver 580 cleans up after a busy stream that has used a memory pool on its callback thread, which it starts on first
// need. That thread cannot start while another is exiting and destroying its per-thread default stream, and if the two
// meet, every later CUDA call in the process hangs. They always do if the busy stream is the exiting thread's own.
#include "device/backend.hpp"
#include "device/cuda/cuda_status.hpp"

namespace ferry::detail {

void start_callback_thread() noexcept {
  cudaStream_t own = nullptr;
  if (!succeeded(cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking))) return;
  succeeded(cudaLaunchHostFunc(own, [](void*) {}, nullptr));
  succeeded(cudaStreamSynchronize(own));  // once the function has run, the thread is certainly there
  succeeded(cudaStreamDestroy(own));
}

}  // namespace ferry::detail
