#include "device/backend.hpp"
#include "device/cuda/context_switch.hpp"
#include "device/cuda/copy_pieces.hpp"
#include "device/cuda/cuda_driver.hpp"
#include "device/cuda/cuda_status.hpp"
#include "device/cuda/differences.hpp"
#include "support/page_cache.hpp"

#include <cuda_runtime_api.h>
#include <sys/mman.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <new>
#include <string>

namespace ferry::detail {
namespace {

constexpr std::size_t cuda_alignment = 256;

/// Until the end of the scope, this thread's calls cannot spoil a capture of some other stream.
class relaxed_capture {
 public:
  relaxed_capture() noexcept { succeeded(cudaThreadExchangeStreamCaptureMode(&mode_)); }
  relaxed_capture(const relaxed_capture&) = delete;
  relaxed_capture& operator=(const relaxed_capture&) = delete;
  ~relaxed_capture() { succeeded(cudaThreadExchangeStreamCaptureMode(&mode_)); }

 private:
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

cudaEvent_t native(event mark) noexcept { return reinterpret_cast<cudaEvent_t>(mark); }

bool is_captured(stream on) {
  cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
  const cudaError_t status = cudaStreamIsCapturing(on, &capture);
  // The legacy stream cannot be used while a stream that synchronises with it is captured.
  if (status == cudaErrorStreamCaptureImplicit) return succeeded(status), true;
  require(status, "using the stream");
  return capture != cudaStreamCaptureStatusNone;
}

class cuda_backend final : public backend {
 public:
  cuda_backend(const cuda_driver& driver, int index, bool use_pool)
      : driver_(driver), index_(index), own_id_(own_context_id(gpu(index))) {
    if (own_id_ != 0) {
      driver.current_context(&context_);
      const in_context here(*this);
      require(cudaMalloc(&sentinel_, 1), "starting the GPU");
      sentinel_identity_ = identity_of_sentinel();
    } else {
      // The runtime's statuses have the driver's numbers.
      require(static_cast<cudaError_t>(driver.retain_primary(&context_, index)), "starting the GPU");
      driver.context_id(context_, &context_id_);
    }
    const in_context here(*this);
    reaches_pageable_ = has(cudaDevAttrPageableMemoryAccess);
    registers_staging_ = has(cudaDevAttrHostRegisterSupported) && has(cudaDevAttrCanUseHostPointerForRegisteredMem);
    if (use_pool && has(cudaDevAttrMemoryPoolsSupported)) create_pool();
  }

  [[nodiscard]] device where() const noexcept override { return gpu(index_); }

  [[nodiscard]] bool alive() const noexcept override {
    if (own_id_ != 0) return own_context_id(where()) == own_id_ || identity_of_sentinel() == sentinel_identity_;
    unsigned long long id = 0;
    return driver_.context_id(context_, &id) == CUDA_SUCCESS && id == context_id_;
  }

  void with_device(function_ref<void()> work) override {
    const in_context here(*this);
    work();
  }

  void* allocate(stream on, std::size_t size, std::size_t alignment) override {
    const in_context here(*this);
    const std::size_t padded = size + (alignment > cuda_alignment ? alignment : 0);
    void* block = nullptr;
    const bool early = pool_ != nullptr && takes_early_block(padded);
    const cudaError_t status =
        pool_ != nullptr && !early ? cudaMallocFromPoolAsync(&block, padded, pool_, on) : cudaMalloc(&block, padded);
    if (status == cudaErrorMemoryAllocation) return succeeded(status), nullptr;
    require(status, "allocating the image");
    void* aligned = bytes_at(align_up(reinterpret_cast<address>(block), alignment));
    if (early || aligned != block) {
      const std::lock_guard lock(mutex_);
      unusual_blocks_[aligned] = {block, early};
    }
    return aligned;
  }

  void deallocate(stream on, void* block, std::size_t /*size*/, std::size_t /*alignment*/) noexcept override {
    if (const std::lock_guard lock(mutex_); const auto unusual = unusual_blocks_.extract(block)) {
      block = unusual.mapped().start;
      // cudaFree would wait for the whole device.
      if (unusual.mapped().early) return void(freed_early_blocks_[freed_early_count_++] = block);
    }
    if (!alive()) {
      // A reset frees all memory but a pool's, and destroys the stream.
      CUcontext callers = nullptr;
      driver_.current_context(&callers);
      if (pool_ != nullptr && succeeded(cudaFree(block))) succeeded(cudaMemPoolTrimTo(pool_, 0));
      if (callers == nullptr) driver_.set_context(nullptr);  // the runtime has bound one
      return;
    }
    const in_context here(*this);
    succeeded(pool_ != nullptr ? cudaFreeAsync(block, on) : cudaFree(block));
  }

  [[nodiscard]] std::size_t memory_size() override {
    const in_context here(*this);
    std::size_t free = 0;
    std::size_t total = 0;
    require(cudaMemGetInfo(&free, &total), "asking for the GPU's memory size");
    return total;
  }

  void trim() override {
    const in_context here(*this);
    require(cudaDeviceSynchronize(), "waiting for the GPU");
    if (pool_ != nullptr) require(cudaMemPoolTrimTo(pool_, 0), "trimming the memory pool");
    const std::lock_guard lock(mutex_);
    while (freed_early_count_ != 0) succeeded(cudaFree(freed_early_blocks_[--freed_early_count_]));
  }

  /// Registering memory takes a sixth of the time that cudaHostAlloc does, but not every system lets kernels use it.
  std::byte* allocate_pinned(std::size_t size) override {
    const in_context here(*this);
    if (!registers_staging_) {
      void* block = nullptr;
      require(cudaHostAlloc(&block, size, cudaHostAllocMapped), "pinning staging memory");
      return static_cast<std::byte*>(block);
    }
    size = align_up(size, 64 * kib);  // the largest size of a page
    const auto unmap = [size](std::byte* block) { munmap(block, size); };
    std::unique_ptr<std::byte, decltype(unmap)> block(map_huge_pages(size, 2 * mib), unmap);
    if (!block) throw std::bad_alloc();
    madvise(block.get(), size, MADV_DONTFORK);  // a copy on write would part the pages from the GPU's view of them
    std::map<std::byte*, std::size_t> entry{
        {block.get(), size}};  // made first, as registered memory must not be unmapped
    require(cudaHostRegister(block.get(), size, cudaHostRegisterMapped), "pinning staging memory");
    const std::lock_guard lock(mutex_);
    registered_sizes_.merge(entry);
    return block.release();
  }

  void free_pinned(std::byte* block) noexcept override {
    if (alive()) {
      const in_context here(*this);
      succeeded(registers_staging_ ? cudaHostUnregister(block) : cudaFreeHost(block));
    }
    const std::lock_guard lock(mutex_);
    if (const auto registered = registered_sizes_.extract(block)) munmap(block, registered.mapped());
  }

  memory_info classify(address where) override {
    const context_switch here(driver_, context_);
    memory_info info = driver_.classify(where);
    if (info.kind != memory_kind::device && reaches_pageable_) info.reachable = true;
    return info;
  }

  memory_info classify_mapped(address where) override {
    memory_info info = classify(where);
    const context_switch here(driver_, context_);
    if (info.kind == memory_kind::device) info.allocation = driver_.mapped_around(where, info.allocation);
    return info;
  }

  void copy(stream on, void* to, const void* from, std::size_t size) override {
    on_stream(on, [&] { require(cudaMemcpyAsync(to, from, size, cudaMemcpyDefault, on), "copying"); });
  }

  void copy_pieces(stream on, std::span<const piece> pieces) override {
    on_stream(on, [&] { require(launch_copy_pieces(on, pieces), "copying scattered blocks"); });
  }

  void fill_zero(stream on, void* first, std::size_t size) override {
    on_stream(on, [&] { require(cudaMemsetAsync(first, 0, size, on), "zeroing the image"); });
  }

  void find_differences(stream on, std::span<difference_scan> scans) override {
    on_stream(on, [&] { require(launch_find_differences(on, scans), "looking for what kernels wrote"); });
  }

  void pack_differences(stream on, std::span<difference_scan> scans) override {
    on_stream(on, [&] { require(launch_pack_differences(on, scans), "downloading what kernels wrote"); });
  }

  stream create_stream() override {
    const in_context here(*this);
    cudaStream_t created = nullptr;
    require(cudaStreamCreateWithFlags(&created, cudaStreamNonBlocking), "creating a stream");
    return created;
  }

  void wait(stream on) override {
    on_stream(on, [&] { require(cudaStreamSynchronize(on), "waiting for the stream"); });
  }

  bool capturing(stream on) override {
    if (callers_other_context(on) != nullptr && is_captured(on)) return true;
    const context_switch here(driver_, context_);
    return is_captured(on);
  }

  void join_callers_stream(stream on) override {
    if (callers_other_context(on) != nullptr && !capturing(on)) on_stream(on, [] {});
  }

  event create_event() override {
    const in_context here(*this);
    cudaEvent_t created = nullptr;
    require(cudaEventCreateWithFlags(&created, cudaEventDisableTiming), "creating an event");
    return reinterpret_cast<event>(created);
  }

  void destroy_event(event mark) noexcept override {
    const in_context here(*this);
    succeeded(cudaEventDestroy(native(mark)));
  }

  void record(stream on, event mark) override {
    on_stream(on, [&] { require(cudaEventRecord(native(mark), on), "recording an event"); });
  }

  bool reached(event mark) override {
    const in_context here(*this);
    const cudaError_t status = cudaEventQuery(native(mark));
    if (status != cudaErrorNotReady) require(status, "waiting for a copy");
    return status == cudaSuccess;
  }

  void wait(event mark) override {
    const in_context here(*this);
    require(cudaEventSynchronize(native(mark)), "waiting for a copy");
  }

  void order_after(stream on, event mark) override {
    on_stream(on, [&] { require(cudaStreamWaitEvent(on, native(mark), 0), "ordering two streams"); });
  }

  [[nodiscard]] bool runs_host_code() const noexcept override { return false; }

  range find_variable(void* kernel, const std::string& name) override {
    const in_context here(*this);
    CUmodule module = nullptr;
    CUdeviceptr first = 0;
    std::size_t size = 0;
    if (driver_.module_of(&module, static_cast<CUfunction>(kernel)) != CUDA_SUCCESS ||
        driver_.find_global(&first, &size, module, name.c_str()) != CUDA_SUCCESS) {
      return {};
    }
    return {first, first + size};
  }

 private:
  /// Until the end of the scope, calls go to this back end's context and cannot spoil a capture.
  struct in_context {
    explicit in_context(const cuda_backend& on) noexcept : context(on.driver_, on.context_) {}
    context_switch context;
    relaxed_capture relaxed;
  };

  struct unusual_block {
    void* start;
    bool early;
  };

  /// The caller's context, if it is another one of this GPU in which `on` means a different stream. Otherwise null.
  [[nodiscard]] CUcontext callers_other_context(stream on) const noexcept {
    if (!is_default_stream(on)) return nullptr;
    const context_info callers = driver_.callers_context();
    return callers.device == index_ && callers.handle != context_ ? callers.handle : nullptr;
  }

  /// Runs `enqueue` in this context, so that its work falls between the caller's earlier and later work on `on`.
  template <class Enqueue>
  void on_stream(stream on, const Enqueue& enqueue) {
    CUcontext callers = callers_other_context(on);
    const in_context here(*this);
    if (callers != nullptr) order_default_streams(driver_, on, callers, context_);
    enqueue();
    if (callers != nullptr) order_default_streams(driver_, on, context_, callers);
  }

  [[nodiscard]] std::uint64_t identity_of_sentinel() const noexcept {
    return driver_.classify(reinterpret_cast<address>(sentinel_)).identity;
  }

  /// A pool's first allocation takes 10 ms, so the first few small images, the early blocks, come from cudaMalloc.
  bool takes_early_block(std::size_t size) noexcept {
    if (size <= 256 * kib && early_blocks_left_ > 0 && early_blocks_left_-- > 0) return true;
    early_blocks_left_ = 0;
    return false;
  }

  [[nodiscard]] bool has(cudaDeviceAttr attribute) const {
    int value = 0;
    require(cudaDeviceGetAttribute(&value, attribute, index_), "asking what the GPU can do");
    return value != 0;
  }

  /// A pool of ferry's own leaves the default pool's settings alone.
  void create_pool() {
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location.type = cudaMemLocationTypeDevice;
    properties.location.id = index_;
    require(cudaMemPoolCreate(&pool_, &properties), "creating a memory pool");
    // Mapping memory afresh would take longer than filling it, so some is kept for the next mirror.
    std::uint64_t kept = memory_size() / 32;
    require(cudaMemPoolSetAttribute(pool_, cudaMemPoolAttrReleaseThreshold, &kept), "creating a memory pool");
  }

  const cuda_driver& driver_;
  int index_;
  std::uint64_t own_id_;  // 0 for the primary context
  CUcontext context_ = nullptr;
  unsigned long long context_id_ = 0;
  // The handle of a context that the program created dangles once that is destroyed. This byte is freed with it.
  void* sentinel_ = nullptr;
  std::uint64_t sentinel_identity_ = 0;
  bool reaches_pageable_ = false;
  bool registers_staging_ = false;
  cudaMemPool_t pool_ = nullptr;
  std::mutex mutex_;
  std::map<void*, unusual_block> unusual_blocks_;  // early blocks and over-aligned images
  std::map<std::byte*, std::size_t> registered_sizes_;
  static constexpr int most_early_blocks = 8;
  std::atomic<int> early_blocks_left_{most_early_blocks};
  std::array<void*, most_early_blocks> freed_early_blocks_{};
  std::size_t freed_early_count_ = 0;
};

}  // namespace

device current_gpu() {
  int index = 0;
  require(cudaGetDevice(&index), "looking for a GPU");
  return gpu(index);
}

std::uint64_t own_context_id(device which) noexcept {
  const cuda_driver* driver = cuda_driver::if_loaded();
  const context_info callers = driver != nullptr ? driver->callers_context() : context_info{};
  return callers.device == which.index() ? callers.own_id : 0;
}

std::unique_ptr<backend> make_cuda_backend(device which, bool use_pool) {
  int count = 0;
  require(cudaGetDeviceCount(&count), "looking for a GPU");
  if (which.index() < 0 || which.index() >= count) {
    throw error(errc::no_device, {},
                "there is no GPU " + std::to_string(which.index()) + ", as ferry::gpu_count() is " +
                    std::to_string(count) + "; choose a lower number, or ferry::host");
  }
  const cuda_driver* driver = cuda_driver::if_loaded();
  if (driver == nullptr) throw cuda_error(cudaErrorInsufficientDriver, "looking for a CUDA 12 driver");
  return std::make_unique<cuda_backend>(*driver, which.index(), use_pool);
}

}  // namespace ferry::detail

int ferry::gpu_count() noexcept {
  int count = 0;
  return detail::succeeded(cudaGetDeviceCount(&count)) ? count : 0;
}
