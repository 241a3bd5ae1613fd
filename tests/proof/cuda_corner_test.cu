// CUDA's corners. A test that poisons or resets the context does so in a child process of its own.
#include "device/device_context.hpp"
#include "device/suspects.hpp"
#include "kernels/fixtures.cuh"
#include "proof/mesh.hpp"
#include "support/tiny_limits.hpp"

#include <cuda.h>
#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <iostream>
#include <thread>
#include <vector>

namespace {

using ferry::errc;
using test::own_stream;
using test::owned_mesh;
using test::require_success;

constexpr std::size_t mib = 1024 * 1024;

/// Slow enough, with the default, that a transfer which did not wait for it would get ahead of it.
__global__ void advance_after(Mesh* mesh, long long cycles = 4'000'000) {
  test::spin_for(cycles);
  advance(mesh);
}

__global__ void write_to(int* where) { *where = 1; }

__global__ void add_one(std::uint64_t* words, std::size_t count) {
  const std::size_t stride = std::size_t{gridDim.x} * blockDim.x;
  for (std::size_t at = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x; at < count; at += stride) ++words[at];
}

/// Runs the body in a new process, which must then get through its static destructors.
#define EXPECT_IN_OWN_PROCESS(body)                                                                                    \
  GTEST_FLAG_SET(death_test_style, "threadsafe");                                                                      \
  EXPECT_EXIT((body(), report_failures(), std::exit(testing::Test::HasFailure() ? 1 : 0)), testing::ExitedWithCode(0), \
              "")

/// GoogleTest prints nothing from a child process but what it wrote to stderr.
void report_failures() {
  const testing::TestResult& result = *testing::UnitTest::GetInstance()->current_test_info()->result();
  for (int index = 0; index != result.total_part_count(); ++index) std::cerr << result.GetTestPartResult(index);
}

std::size_t resident_bytes() {
  std::size_t mapped = 0;
  std::size_t resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return resident * static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
}

std::size_t free_on_device() {
  std::size_t free = 0;
  std::size_t total = 0;
  require_success(cudaDeviceSynchronize());
  require_success(cudaMemGetInfo(&free, &total));
  return free;
}

/// A slow kernel runs before and after every kind of transfer, and nothing else waits for it.
void exercise(cudaStream_t stream, int cells, int width, long long cycles = 4'000'000) {
  owned_mesh host(cells, width);
  owned_mesh twin(cells, width);
  ferry::mirror m(host.mesh, {.stream = stream});
  const auto step = [&] { advance_after<<<1, 1, 0, stream>>>(m.get(), cycles); };
  const auto step_and_pull = [&] {
    step();
    advance(&twin.mesh);
    m.pull();
    EXPECT_TRUE(host == twin);
  };
  step_and_pull();
  step();  // whose work the push must overwrite
  m.push();
  step_and_pull();
  step();  // on an image that must not be freed under it
  m.rebuild();
  step_and_pull();
  step();
  m.push(host.mesh);
  step();
  advance(&twin.mesh);
  m.pull(host.mesh);
  EXPECT_TRUE(host == twin);
  step();
}

TEST(Streams, OfEveryKindOrderTransfersWithKernels) {
  SKIP_WITHOUT_GPU();
  const own_stream non_blocking;
  const own_stream blocking(cudaStreamDefault);
  for (const cudaStream_t stream : {+non_blocking, +blocking, cudaStreamLegacy, cudaStreamPerThread}) {
    exercise(stream, 4, 10);
    exercise(stream, 2, 40'000);
    const test::tiny_limits limits(4, 64 * 1024);
    exercise(stream, 40, 300);
  }
  require_success(cudaDeviceSynchronize());
}

TEST(Streams, SetStreamOrdersTheNewAfterTheOld) {
  SKIP_WITHOUT_GPU();
  const own_stream first;
  const own_stream second;
  owned_mesh host(4, 10);
  owned_mesh twin(4, 10);
  ferry::mirror m(host.mesh, {.stream = first});
  advance_after<<<1, 1, 0, first>>>(m.get(), 40'000'000);
  advance(&twin.mesh);
  m.set_stream(second);
  m.pull();
  EXPECT_TRUE(host == twin);
}

TEST(Streams, EightThreadsWithTheirOwnMirrors) {
  SKIP_WITHOUT_GPU();
  const test::tiny_limits limits(2, 256 * 1024, 16);
  std::vector<std::thread> threads;
  for (int index = 0; index != 8; ++index) {
    threads.emplace_back([index] {
      const own_stream own;
      for (int round = 0; round != 4; ++round) {
        exercise(index % 2 == 0 ? +own : cudaStreamPerThread, 10 + 10 * round, 200 + index, 100'000);
      }
      EXPECT_EQ(cudaGetLastError(), cudaSuccess);
    });
  }
  for (std::thread& one : threads) one.join();
  require_success(cudaDeviceSynchronize());
}

TEST(Streams, AMirrorOnThePerThreadStreamPassesBetweenThreads) {
  SKIP_WITHOUT_GPU();
  owned_mesh host(4, 10);
  owned_mesh twin(4, 10);
  ferry::mirror m(host.mesh, {.stream = cudaStreamPerThread});
  const auto step = [&] {
    advance_after<<<1, 1, 0, cudaStreamPerThread>>>(m.get(), 100'000'000);
    advance(&twin.mesh);
  };
  const auto pull = [&] {
    m.pull();
    EXPECT_TRUE(host == twin);
  };
  step();
  std::thread(pull).join();
  std::thread(step).join();  // whose stream ends with it
  std::thread(pull).join();
}

/// Left to itself, the driver deadlocks if this is the first busy stream that it destroys.
template <bool OnlyFreesThere>
void exit_with_a_busy_stream() {
  alarm(30);
  owned_mesh host(2, 100'000);  // large enough to come from the pool
  std::thread([&] {
    ferry::mirror m(host.mesh, {.stream = OnlyFreesThere ? cudaStreamLegacy : cudaStreamPerThread});
    m.set_stream(cudaStreamPerThread);
    advance_after<<<1, 1, 0, cudaStreamPerThread>>>(m.get(), 100'000'000);
  }).join();
  exercise(cudaStreamLegacy, 4, 10);
}

TEST(Streams, AThreadMayExitWhileItsDefaultStreamIsBusy) {
  SKIP_WITHOUT_GPU();
  EXPECT_IN_OWN_PROCESS(exit_with_a_busy_stream<false>);
  EXPECT_IN_OWN_PROCESS(exit_with_a_busy_stream<true>);
}

TEST(Capture, RefusesTransfersStaysValidAndReplaysBetweenPushes) {
  SKIP_WITHOUT_GPU();
  for (const unsigned flags : {cudaStreamNonBlocking, cudaStreamDefault}) {
    const own_stream stream(flags);
    const own_stream elsewhere;
    owned_mesh host(4, 10);
    owned_mesh twin(4, 10);
    ferry::mirror m(host.mesh, {.stream = stream});
    ferry::mirror doomed(host.mesh, {.stream = stream});
    ferry::mirror on_legacy(host.mesh, {.stream = cudaStreamLegacy});
    ferry::release_caches();  // so that the other stream has to pin and allocate during the capture

    require_success(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    advance_after<<<1, 1, 0, stream>>>(m.get(), 0);
    EXPECT_FERRY_ERROR(capturing, "", m.push());
    EXPECT_FERRY_ERROR(capturing, "", m.pull());
    EXPECT_FERRY_ERROR(capturing, "", m.push(host.mesh.steps));
    EXPECT_FERRY_ERROR(capturing, "", m.rebuild());
    EXPECT_FERRY_ERROR(capturing, "", m.set_stream(elsewhere));
    EXPECT_FERRY_ERROR(capturing, "", ferry::mirror(twin.mesh, {.stream = elsewhere}).set_stream(stream));
    EXPECT_FERRY_ERROR(capturing, "", ferry::mirror(host.mesh, {.stream = stream}).pull());
    if (flags == cudaStreamDefault) EXPECT_FERRY_ERROR(capturing, "", on_legacy.push());
    doomed = {};
    on_legacy = {};
    ferry::mirror(twin.mesh, {.stream = elsewhere}).pull();
    cudaGraph_t graph = nullptr;
    ASSERT_EQ(cudaStreamEndCapture(stream, &graph), cudaSuccess);
    std::size_t nodes = 0;
    require_success(cudaGraphGetNodes(graph, nullptr, &nodes));
    EXPECT_EQ(nodes, 1U);

    cudaGraphExec_t replay = nullptr;
    require_success(cudaGraphInstantiate(&replay, graph, 0));
    for (int round = 0; round != 3; ++round) {
      host.mesh.cells[2].w[0] = twin.mesh.cells[2].w[0] = round;
      m.push();
      require_success(cudaGraphLaunch(replay, stream));
      advance(&twin.mesh);
      m.pull();
      EXPECT_TRUE(host == twin);
    }
    require_success(cudaGraphExecDestroy(replay));
    require_success(cudaGraphDestroy(graph));
    ferry::release_caches();
    EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  }
}

ferry::mirror<Mesh> global_mirror;

void leave_a_global_mirror() {
  owned_mesh host(4, 10);
  global_mirror = ferry::mirror(host.mesh);
  advance_after<<<1, 1>>>(global_mirror.get());
}

TEST(Lifetime, AGlobalMirrorIsDestroyedAfterMain) {
  SKIP_WITHOUT_GPU();
  EXPECT_IN_OWN_PROCESS(leave_a_global_mirror);
}

void outlive_a_reset() {
  owned_mesh host(4, 10);
  ferry::mirror early(host.mesh);
  ferry::mirror late(host.mesh);
  require_success(cudaFree(nullptr));  // the runtime resets only a context that the thread is using
  for (int resets = 0; resets != 2; ++resets) {
    require_success(cudaDeviceReset());
    EXPECT_FERRY_ERROR(cuda, "", late.pull());
    early = {};
    exercise(cudaStreamLegacy, 4, 10);
    EXPECT_FERRY_ERROR(cuda, "", late.push());
    EXPECT_FERRY_ERROR(cuda, "", late.rebuild());
    const own_stream other;
    EXPECT_MESSAGE("was reset", ferry::launch({1, 1}, advance_after, late, 0));
    EXPECT_MESSAGE("was reset", ferry::launch({1, 1, 0, other}, advance_after, late, 0));
    EXPECT_MESSAGE("was reset", late.set_stream(other));
  }
  ferry::mirror fresh(host.mesh);
  late = {};
  ferry::release_caches();
  fresh.pull();
  EXPECT_TRUE(host == owned_mesh(4, 10));
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  EXPECT_EQ(cudaDeviceSynchronize(), cudaSuccess);
}

TEST(Lifetime, AMirrorOutlivesADeviceReset) {
  SKIP_WITHOUT_GPU();
  EXPECT_IN_OWN_PROCESS(outlive_a_reset);
}

/// Its memory outlives a reset.
struct pooled_memory {
  void* allocate(cudaStream_t on, std::size_t size, std::size_t /*alignment*/) {
    void* block = nullptr;
    require_success(cudaMallocAsync(&block, size, on));
    return block;
  }
  void deallocate(cudaStream_t on, void* block, std::size_t /*size*/, std::size_t /*alignment*/) {
    freed = cudaFreeAsync(block, on) == cudaSuccess;
  }

  bool freed = false;
};

void give_back_after_a_reset() {
  owned_mesh host(4, 10);
  pooled_memory pool;
  const auto mirror_in = [&](auto* memory, cudaStream_t stream) {
    return ferry::mirror(host.mesh, {.stream = stream, .memory = memory});
  };
  cudaStream_t doomed = nullptr;
  require_success(cudaStreamCreate(&doomed));
  ferry::mirror stale = mirror_in(&ferry::cuda_malloc, doomed);
  ferry::mirror pooled = mirror_in(&pool, doomed);
  require_success(cudaDeviceReset());

  std::vector<ferry::mirror<Mesh>> fresh;
  do {
    fresh.push_back(mirror_in(&ferry::cuda_malloc, cudaStreamLegacy));
  } while (fresh.back().get() != stale.get() && fresh.size() != 100);
  stale = {};
  pooled = {};
  EXPECT_TRUE(pool.freed);
  cudaPointerAttributes survivor{};
  require_success(cudaPointerGetAttributes(&survivor, fresh.back().get()));
  EXPECT_EQ(survivor.type, cudaMemoryTypeDevice);
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
}

TEST(Lifetime, AfterAResetAResourceGetsBackOnlyWhatIsStillItsOwn) {
  SKIP_WITHOUT_GPU();
  EXPECT_IN_OWN_PROCESS(give_back_after_a_reset);
}

void pull_after_a_fault() {
  const test::tiny_limits limits(4, 64 * 1024);
  owned_mesh host(40, 300);
  ferry::mirror m(host.mesh);
  advance_after<<<1, 1>>>(m.get());
  write_to<<<1, 1>>>(nullptr);
  const std::optional<ferry::error> failure = test::error_of([&] { m.pull(); });
  ASSERT_TRUE(failure);
  EXPECT_EQ(failure->code(), errc::cuda);
  EXPECT_EQ(failure->cuda_status(), cudaErrorIllegalAddress);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "restart", failure->what());
  EXPECT_TRUE(host == owned_mesh(40, 300));
  EXPECT_MESSAGE("restart", m.push());
  EXPECT_MESSAGE("restart", ferry::mirror(host.mesh).pull());
  ferry::mirror(host.mesh, {.device = ferry::host}).pull();
}

TEST(Lifetime, PullAfterAKernelsFault) {
  SKIP_WITHOUT_GPU();
  EXPECT_IN_OWN_PROCESS(pull_after_a_fault);
}

template <class Work>
__global__ void call(Work work) {
  work();
}

class opaque_writer {
 public:
  explicit opaque_writer(int* where) : where_(where) {}
  __device__ void operator()() const { *where_ = 1; }

 private:
  int* where_;
};

void fault_beside_suspects() {
  int on_host = 0;
  {
    const ferry::detail::suspect_note gone("Grid at offset 8");
  }
  ferry::launch({1, 1}, call<opaque_writer>, opaque_writer(&on_host));
  write_to<<<1, 1>>>(nullptr);  // for a GPU that can reach the host's memory
  EXPECT_MESSAGE("Grid at offset 8; argument 1 of a recent launch at offset 0", ferry::sync());
  EXPECT_MESSAGE("argument 1", ferry::mirror(on_host).pull());
}

TEST(Lifetime, AKernelsFaultNamesTheSuspects) {
  SKIP_WITHOUT_GPU();
  EXPECT_IN_OWN_PROCESS(fault_beside_suspects);
}

/// Calls a function of the driver, which is not linked, so that this program starts on a machine without one.
#define DRIVER(function, ...) call_driver<decltype(&function)>(NAME_AFTER_MACROS(function), __VA_ARGS__)
#define NAME_AFTER_MACROS(function) #function

template <class Function, class... Arguments>
void call_driver(const char* name, Arguments... arguments) {
  const auto function = reinterpret_cast<Function>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), name));
  if (const int status = function(arguments...); status != CUDA_SUCCESS) {
    throw std::runtime_error(name + (" gave " + std::to_string(status)));
  }
}

CUcontext current_context() {
  CUcontext context = nullptr;
  DRIVER(cuCtxGetCurrent, &context);
  return context;
}

/// It becomes current.
CUcontext create_context() {
  CUcontext context = nullptr;
  DRIVER(cuInit, 0U);
  call_driver<CUresult (*)(CUcontext*, unsigned, CUdevice)>("cuCtxCreate_v2", &context, 0U, 0);
  return context;
}

void exercise_small_and_threaded(cudaStream_t stream) {
  CUcontext before = current_context();
  exercise(stream, 4, 10);
  const test::tiny_limits limits(4, 64 * 1024);
  exercise(stream, 40, 300);
  EXPECT_EQ(current_context(), before);
}

/// A mirror of the context `home` is used under `other`, and passes between the two.
void move_between(CUcontext home, CUcontext other) {
  owned_mesh host(4, 10);
  owned_mesh twin(4, 10);
  DRIVER(cuCtxSetCurrent, home);
  ferry::mirror m(host.mesh);
  for (CUcontext launching : {other, home}) {
    for (CUcontext pulling : {other, home}) {
      DRIVER(cuCtxSetCurrent, launching);
      ferry::launch({1, 1}, advance_after, m, 40'000'000);
      advance(&twin.mesh);
      DRIVER(cuCtxSetCurrent, pulling);
      m.pull();
      EXPECT_TRUE(host == twin) << "launched at home: " << (launching == home) << ", pulled: " << (pulling == home);
      EXPECT_EQ(current_context(), pulling);
    }
  }
}

void work_in_created_contexts() {
  for (int round = 0; round != 2; ++round) {
    CUcontext mine = create_context();
    exercise_small_and_threaded(cudaStreamLegacy);
    exercise_small_and_threaded(own_stream());
    owned_mesh host(4, 10);
    ferry::mirror survivor(host.mesh);
    DRIVER(cuCtxDestroy, mine);
    EXPECT_MESSAGE("context destroyed", survivor.pull());
    survivor = {};
    ferry::release_caches();
    EXPECT_EQ(current_context(), nullptr);
  }
}

void move_between_primary_and_created() {
  require_success(cudaSetDevice(0));
  CUcontext primary = current_context();
  CUcontext mine = create_context();
  move_between(primary, mine);
  move_between(mine, primary);
}

void work_with_no_context() {
  const test::tiny_limits limits(4, 64 * 1024);
  owned_mesh host(40, 300);
  ferry::mirror(host.mesh).pull();
  EXPECT_TRUE(host == owned_mesh(40, 300));
  EXPECT_EQ(current_context(), nullptr);
}

TEST(Contexts, OneThatTheProgramCreatedStaysCurrentAndMayBeDestroyed) {
  SKIP_WITHOUT_GPU();
  EXPECT_IN_OWN_PROCESS(work_in_created_contexts);
}

void fault_in_a_created_context() {
  create_context();
  pull_after_a_fault();
}

TEST(Contexts, AFaultIsNotTakenForTheEndOfOne) {
  SKIP_WITHOUT_GPU();
  EXPECT_IN_OWN_PROCESS(fault_in_a_created_context);
}

TEST(Contexts, AMirrorPassesBetweenTwo) {
  SKIP_WITHOUT_GPU();
  EXPECT_IN_OWN_PROCESS(move_between_primary_and_created);
}

TEST(Contexts, AThreadWithNoneIsLeftWithNone) {
  SKIP_WITHOUT_GPU();
  EXPECT_IN_OWN_PROCESS(work_with_no_context);
}

#if CUDA_VERSION >= 12050
CUgreenCtx create_green_context() {
  CUdevResource all{};
  CUdevResource part{};
  CUdevResourceDesc description = nullptr;
  CUgreenCtx green = nullptr;
  unsigned groups = 1;
  require_success(cudaSetDevice(0));
  DRIVER(cuDeviceGetDevResource, 0, &all, CU_DEV_RESOURCE_TYPE_SM);
  DRIVER(cuDevSmResourceSplitByCount, &part, &groups, &all, nullptr, 0U, 16U);
  DRIVER(cuDevResourceGenerateDesc, &description, &part, 1U);
  DRIVER(cuGreenCtxCreate, &green, description, 0, unsigned{CU_GREEN_CTX_DEFAULT_STREAM});
  return green;
}

void work_under_a_green_context() {
  CUgreenCtx green = create_green_context();
  CUcontext primary = current_context();
  CUcontext converted = nullptr;
  DRIVER(cuCtxFromGreenCtx, &converted, green);
  DRIVER(cuCtxSetCurrent, converted);
  EXPECT_EQ(ferry::detail::own_context_id(ferry::gpu(0)), 0U);
  exercise_small_and_threaded(cudaStreamLegacy);
  exercise_small_and_threaded(own_stream());
  move_between(primary, converted);
}

void work_on_a_green_stream() {
  CUstream stream = nullptr;
  DRIVER(cuGreenCtxStreamCreate, &stream, create_green_context(), unsigned{CU_STREAM_NON_BLOCKING}, 0);
  exercise_small_and_threaded(stream);
}

TEST(Contexts, AGreenOneOrdersKernelsWithTransfers) {
  SKIP_WITHOUT_GPU();
  EXPECT_IN_OWN_PROCESS(work_under_a_green_context);
  EXPECT_IN_OWN_PROCESS(work_on_a_green_stream);
}
#endif

TEST(Memory, AReservationIsKnownOnlyWhereItIsMapped) {
  SKIP_WITHOUT_GPU();
  using ferry::detail::range;
  require_success(cudaSetDevice(0));
  CUmemAllocationProp kind{};
  kind.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  kind.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  const CUmemAccessDesc access{kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  std::size_t unit = 0;
  CUdeviceptr base = 0;
  DRIVER(cuMemGetAllocationGranularity, &unit, &kind, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
  DRIVER(cuMemAddressReserve, &base, 8 * unit, 0U, 0U, 0U);
  for (const std::size_t index : {1, 2, 3, 5}) {
    CUmemGenericAllocationHandle handle{};
    DRIVER(cuMemCreate, &handle, unit, &kind, 0U);
    DRIVER(cuMemMap, base + index * unit, unit, 0U, handle, 0U);
    DRIVER(cuMemSetAccess, base + index * unit, unit, &access, 1U);
    DRIVER(cuMemRelease, handle);
  }
  ferry::detail::backend& gpu = ferry::detail::open_device({}).device();
  EXPECT_EQ(gpu.classify_mapped(base + 2 * unit + 8).allocation, (range{base + unit, base + 4 * unit}));
  EXPECT_EQ(gpu.classify_mapped(base + 4 * unit).kind, ferry::detail::memory_kind::pageable);
  for (const std::size_t index : {1, 2, 3, 5}) DRIVER(cuMemUnmap, base + index * unit, unit);
  DRIVER(cuMemAddressFree, base, 8 * unit);

  for (const std::size_t size : {std::size_t{100}, 200 * mib}) {
    for (const bool pooled : {false, true}) {
      void* block = nullptr;
      require_success(pooled ? cudaMallocAsync(&block, size, nullptr) : cudaMalloc(&block, size));
      const range whole{test::address(block), test::address(block) + size};
      EXPECT_TRUE(gpu.classify_mapped(whole.begin + size / 2).allocation.contains(whole)) << size << ", " << pooled;
      require_success(cudaFree(block));
    }
  }
}

TEST(Memory, MayBeRegisteredAndUnregisteredBetweenTransfers) {
  SKIP_WITHOUT_GPU();
  for (const std::size_t size : {mib / 2, 8 * mib}) {
    auto* const bytes = static_cast<char*>(std::aligned_alloc(64 * 1024, size));
    std::fill_n(bytes, size, 0);
    ferry::mirror m(bytes, ferry::array(size));
    m.pull();
    char fill = 0;
    for (const std::size_t pinned : {size / 2, size, size / 2, std::size_t{0}}) {
      if (pinned != 0) require_success(cudaHostRegister(bytes, pinned, cudaHostRegisterDefault));
      std::fill_n(bytes, size, ++fill);
      EXPECT_EQ(test::message_of([&] { m.push(), std::fill_n(bytes, size, 0), m.pull(); }), "no error");
      EXPECT_EQ(static_cast<std::size_t>(std::count(bytes, bytes + size, fill)), size);
      if (pinned != 0) require_success(cudaHostUnregister(bytes));
    }
    std::free(bytes);
  }
}

TEST(Memory, StaysFlatOverAHundredThousandMirrors) {
  SKIP_WITHOUT_GPU();
  owned_mesh host(4, 10);
  const auto cycle = [&](int times) {
    for (int index = 0; index != times; ++index) ferry::mirror m(host.mesh);
  };
  cycle(2000);
  const std::size_t free = free_on_device();
  const std::size_t resident = resident_bytes();
  cycle(100'000);
  EXPECT_GE(free_on_device() + 4 * mib, free);
  EXPECT_LE(resident_bytes(), resident + 4 * mib);
}

TEST(Memory, SixGigabytesNeedOnlyTheStatedStaging) {
  SKIP_WITHOUT_GPU();
  constexpr std::size_t size = 6'000'000'000;
  const auto host_size = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  if (free_on_device() < size + size / 8 || host_size < 2 * size) GTEST_SKIP() << "needs 6 GB on both sides";
  void* const mapped = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  ASSERT_NE(mapped, MAP_FAILED);
  auto* const words = static_cast<std::uint64_t*>(mapped);
  constexpr std::size_t count = size / sizeof *words;
  constexpr std::size_t stride = 509;
  for (std::size_t at = 0; at < count; at += stride) words[at] = at;
  exercise(cudaStreamLegacy, 4, 10);  // CUDA's own memory is not ferry's staging
  const std::size_t resident = resident_bytes();

  ferry::mirror m(words, ferry::array(count));
  add_one<<<1024, 256>>>(m.get(), count);
  m.pull();
  // Threads' stacks and the driver's tables take a little too.
  EXPECT_LE(resident_bytes(), resident + ferry::get_limits().staging_bytes + 32 * mib);
  std::size_t wrong = 0;
  for (std::size_t at = 0; at < count; at += stride) wrong += words[at] != at + 1 ? 1 : 0;
  EXPECT_EQ(wrong, 0U);
  EXPECT_EQ(words[count - 1], (count - 1) % stride == 0 ? count : 1);
  munmap(mapped, size);
}

// CUDA refuses one copy that starts in pinned memory and runs past its end.
TEST(Memory, PinnedMemoryThatEndsInsideABlock) {
  SKIP_WITHOUT_GPU();
  constexpr std::size_t third = 2 * mib;
  constexpr std::size_t count = 3 * third / sizeof(std::uint64_t);
  void* const mapped = mmap(nullptr, 3 * third, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(mapped, MAP_FAILED);
  auto* const words = static_cast<std::uint64_t*>(mapped);
  for (const unsigned threads : {1U, 4U}) {
    for (unsigned pinned = 1; pinned != 8; ++pinned) {
      SCOPED_TRACE(testing::Message() << threads << " threads, and the thirds " << pinned << " pinned");
      const auto for_each_pinned = [&](const auto& change) {
        for (std::size_t index = 0; index != 3; ++index) {
          if ((pinned >> index & 1U) != 0) require_success(change(static_cast<char*>(mapped) + index * third));
        }
      };
      const test::tiny_limits limits(threads, 0, 2048);
      std::fill_n(words, count, 0);
      for_each_pinned([](void* first) { return cudaHostRegister(first, third, cudaHostRegisterDefault); });
      EXPECT_EQ(
          test::message_of([&] { ferry::launch({64, 256}, add_one, ferry::inout(words, ferry::array(count)), count); }),
          "no error");
      EXPECT_EQ(static_cast<std::size_t>(std::count(words, words + count, 1)), count);
      for_each_pinned(cudaHostUnregister);
    }
  }
  munmap(mapped, 3 * third);
}

struct TwoHalves {
  std::size_t n;
  char* a;
  char* b;
};

}  // namespace

FERRY_DESCRIBE(TwoHalves, (a, array(self.n).scratch()), (b, array(self.n).scratch()));

namespace {

TEST(Memory, AStructureLargerThanTheGpu) {
  SKIP_WITHOUT_GPU();
  TwoHalves halves{free_on_device() / 4 * 3, nullptr, nullptr};
  const std::optional<ferry::error> failure = test::error_of([&] { ferry::mirror(halves).pull(); });
  ASSERT_TRUE(failure);
  EXPECT_EQ(failure->code(), errc::out_of_memory);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "TwoHalves.a", failure->what());
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  exercise(cudaStreamLegacy, 4, 10);
}

void hide_every_gpu() {
  setenv("CUDA_VISIBLE_DEVICES", "", 1);
  owned_mesh host(4, 10);
  EXPECT_EQ(ferry::gpu_count(), 0);
  EXPECT_FERRY_ERROR(no_device, "", ferry::mirror(host.mesh).pull());
  EXPECT_FERRY_ERROR(no_device, "", ferry::mirror(host.mesh, {.device = ferry::gpu(0)}).pull());
  EXPECT_MESSAGE("ferry::host", ferry::mirror(host.mesh).pull());
  ferry::mirror(host.mesh, {.device = ferry::host}).pull();
}

// On a machine with no driver this tests that; on others, a driver with no device.
TEST(Devices, NoneAtAll) { EXPECT_IN_OWN_PROCESS(hide_every_gpu); }

TEST(Devices, ANumberThatDoesNotExist) {
  SKIP_WITHOUT_GPU();
  owned_mesh host(4, 10);
  EXPECT_FERRY_ERROR(no_device, "", ferry::mirror(host.mesh, {.device = ferry::gpu(ferry::gpu_count())}).pull());
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
}

TEST(Devices, OneWithoutMemoryPools) {
  SKIP_WITHOUT_GPU();
  ferry::detail::device_context plain(ferry::detail::make_cuda_backend(ferry::gpu(0), false));
  ferry::detail::device_override = &plain;
  const own_stream stream;
  EXPECT_NO_THROW(exercise(stream, 40, 300));
  ferry::detail::device_override = nullptr;
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
}

TEST(Devices, TheCallersDeviceAndLastErrorAreLeftAlone) {
  SKIP_WITHOUT_GPU();
  const test::tiny_limits limits(4, 64 * 1024);
  owned_mesh host(40, 300);
  require_success(cudaSetDevice(0));
  write_to<<<1, 5000>>>(nullptr);
  const cudaError_t users = cudaPeekAtLastError();
  ASSERT_NE(users, cudaSuccess);
  {
    ferry::mirror m(host.mesh, {.device = ferry::gpu(ferry::gpu_count() - 1)});
    m.push();
    m.push(host.mesh.cells, 20);
    m.pull();
    m.rebuild();
  }
  int current = -1;
  require_success(cudaGetDevice(&current));
  EXPECT_EQ(current, 0);
  EXPECT_EQ(cudaGetLastError(), users);
}

}  // namespace
