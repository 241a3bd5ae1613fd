// Stands in for the CUDA back end in a build that has none.
#include <ferry/error.hpp>

#include "device/backend.hpp"

namespace ferry {

int gpu_count() noexcept { return 0; }

namespace detail {

device current_gpu() {
  throw error(errc::no_device, {},
              "ferry was built without CUDA; pass {.device = ferry::host}, or build it with FERRY_WITH_CUDA");
}

std::uint64_t own_context_id(device /*which*/) noexcept { return 0; }

std::unique_ptr<backend> make_cuda_backend(device /*which*/, bool /*use_pool*/) {
  current_gpu();
  return nullptr;
}

void start_callback_thread() noexcept {}

memory_info classify_if_driver_loaded(address /*where*/) { return {}; }

}  // namespace detail
}  // namespace ferry
