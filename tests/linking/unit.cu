// Compiled once in each default-stream mode. Both copies instantiate the same templates of ferry's.
#include <ferry/cuda.cuh>

#include <stdexcept>
#include <string>

#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define UNIT per_thread
#define DEFAULT_STREAM cudaStreamPerThread
#else
#define UNIT legacy
#define DEFAULT_STREAM cudaStreamLegacy
#endif

#define REQUIRE(...) \
  if (!(__VA_ARGS__)) throw std::runtime_error(std::string(__PRETTY_FUNCTION__) + ": " #__VA_ARGS__)

struct Ring {
  int value;
  Ring* next;
};
FERRY_DESCRIBE(Ring, (next, one()));

// With -rdc the units share these. Without it each has its own, under the same names.
#if defined(__CUDACC_RDC__) && defined(CUDA_API_PER_THREAD_DEFAULT_STREAM)
extern __device__ int common;
extern __device__ Ring device_ring;
extern __constant__ Ring constant_ring;
#else
__device__ int common;
__device__ Ring device_ring;
__constant__ Ring constant_ring;
#endif

static __constant__ int own;

namespace UNIT {

__global__ void combine(int* out) { *out = 10 * own + common; }
__global__ void add_rings() { device_ring.value += constant_ring.next->value; }

bool has_gpu() { return ferry::gpu_count() != 0; }

void check_without_gpu() {
  int value = 0;
  const ferry::launch_config config{1, 1};
  REQUIRE(config.fallback.resolve(config.stream) == DEFAULT_STREAM);
  REQUIRE(ferry::mirror(value, {.device = ferry::host}).stream() == DEFAULT_STREAM);
}

void write_symbols(int value) {
  ferry::symbol<own>.write(value);
  ferry::symbol<common>.write(value);
  ferry::sync();
}

static void check_roots() {
  Ring loop{5, nullptr};
  Ring head{0, &loop};
  loop.next = &loop;
  const ferry::mirror constant(head, ferry::symbol<constant_ring>);
  ferry::mirror variable(loop, ferry::symbol<device_ring>);
  ferry::launch({1, 1}, add_rings);
  variable.pull();
  REQUIRE(loop.value == 10);

  ferry::errc refusal{};
  try {
    const ferry::mirror pointed_to(loop, ferry::symbol<constant_ring>);
  } catch (const ferry::error& failure) {
    refusal = failure.code();
  }
  REQUIRE(refusal == ferry::errc::bad_symbol);
}

/// A launch on the per-thread stream is captured from it, whereas one on the legacy stream spoils the capture.
static void check_default_stream(int* on_device) {
  ferry::check(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeThreadLocal));
  bool launched = true;
  try {
    ferry::launch({1, 1}, combine, on_device);
  } catch (const ferry::error&) {
    launched = false;
  }
  cudaGraph_t graph = nullptr;
  if (cudaStreamEndCapture(cudaStreamPerThread, &graph) == cudaSuccess) cudaGraphDestroy(graph);
  cudaGetLastError();
  REQUIRE(launched == (DEFAULT_STREAM == cudaStreamPerThread));
}

void check(int written, [[maybe_unused]] int written_last) {
#ifdef __CUDACC_RDC__
  const int in_common = written_last;
#else
  const int in_common = written;
#endif
  int out = 0;
  ferry::launch({1, 1}, combine, ferry::inout(out));
  REQUIRE(out == 10 * written + in_common);
  REQUIRE(ferry::symbol<own>.read() == written);
  REQUIRE(ferry::symbol<common>.read() == in_common);
  check_roots();
  check_default_stream(ferry::symbol<common>.address());
}

}  // namespace UNIT
