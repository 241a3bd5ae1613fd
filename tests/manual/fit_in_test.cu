// The manual's code that needs a GPU: a first loop, and ferry beside Thrust, a program's own allocator and graphs.
#include "support/on_device.hpp"

#include <ferry/cuda.cuh>

#include <thrust/device_vector.h>
#include <thrust/execution_policy.h>
#include <thrust/reverse.h>

#include <memory>
#include <numeric>
#include <vector>

struct Signal {
  int n;
  float* samples;
  float* gains;  // already on the GPU
};
FERRY_DESCRIBE(Signal, (samples, array(self.n)), (gains, keep()));

struct UnkeptSignal {
  int n;
  float* gains;
};
FERRY_DESCRIBE(UnkeptSignal, (gains, array(self.n)));

struct Drop {
  float height, speed;
};
struct Cloud {
  std::vector<Drop> drops;
};

__global__ void fall(Cloud* cloud) {
  Drop& drop = cloud->drops[blockIdx.x];
  drop.height -= drop.speed;
}

namespace {

__global__ void amplify(Signal* signal) { signal->samples[threadIdx.x] *= signal->gains[threadIdx.x]; }
__global__ void add_one(Signal* signal) { signal->samples[threadIdx.x] += 1; }

/// Hands out one block of device memory from its start, and begins again when all has come back.
class Arena {
 public:
  explicit Arena(std::size_t size) : size_(size) { ferry::check(cudaMalloc(&base_, size)); }
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena() { cudaFree(base_); }

  void* allocate(cudaStream_t, std::size_t bytes, std::size_t alignment) {
    void* next = base_ + used_;
    std::size_t left = size_ - used_;
    if (std::align(alignment, bytes, next, left) == nullptr) return nullptr;
    used_ = size_ - left + bytes;
    ++live_;
    return next;
  }

  void deallocate(cudaStream_t stream, void*, std::size_t, std::size_t) {
    cudaStreamSynchronize(stream);  // work on the stream may still be using the block
    if (--live_ == 0) used_ = 0;
  }

  bool holds(const void* p) const { return p >= base_ && p < base_ + used_; }
  int live() const { return live_; }

 private:
  char* base_ = nullptr;
  std::size_t size_;
  std::size_t used_ = 0;
  int live_ = 0;
};

class FitIn : public testing::Test {
 protected:
  void SetUp() override {
    SKIP_WITHOUT_GPU();
    std::iota(samples.begin(), samples.end(), 0.0F);
    ferry::check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  }
  void TearDown() override {
    if (stream != nullptr) ferry::check(cudaStreamDestroy(stream));
  }

  std::vector<float> samples = std::vector<float>(256);
  Signal signal{256, samples.data(), nullptr};
  cudaStream_t stream = nullptr;
};

TEST(GettingStarted, AnOrdinaryStructNeedsNoDescription) {
  SKIP_WITHOUT_GPU();
  Cloud cloud{{{10, 1}, {20, 5}}};
  ferry::mirror m(cloud);
  fall<<<cloud.drops.size(), 1>>>(m.get());
  m.pull();
  EXPECT_EQ(cloud.drops[0].height, 9);
  EXPECT_EQ(cloud.drops[1].height, 15);
}

TEST(GettingStarted, OneMirrorServesALoopThatChangesTheShape) {
  SKIP_WITHOUT_GPU();
  constexpr int steps = 3;
  Cloud cloud{{{10, 1}, {10, 5}}};
  ferry::mirror m(cloud);
  for (int step = 0; step != steps; ++step) {
    ferry::launch({cloud.drops.size(), 1}, fall, m);
    m.pull();
    std::erase_if(cloud.drops, [](Drop drop) { return drop.height <= 0; });
    cloud.drops.push_back({100, 1});
    m.push();
  }
  std::vector<float> heights;
  for (const Drop drop : cloud.drops) heights.push_back(drop.height);
  EXPECT_EQ(heights, (std::vector<float>{7, 98, 99, 100}));
}

TEST_F(FitIn, ThrustStorageIsHeldThroughKeep) {
  thrust::device_vector<float> gains(signal.n, 3.0F);
  signal.gains = thrust::raw_pointer_cast(gains.data());
  ferry::mirror m(signal);
  amplify<<<1, signal.n>>>(m.get());
  m.pull();

  EXPECT_EQ(samples[255], 765);
  EXPECT_EQ(signal.gains, thrust::raw_pointer_cast(gains.data()));

  UnkeptSignal unkept{signal.n, signal.gains};
  EXPECT_FERRY_ERROR(bad_pointer, "UnkeptSignal.gains", ferry::mirror{unkept});
}

TEST_F(FitIn, AThrustAlgorithmRunsOnATranslatedPointer) {
  ferry::mirror m(signal, {.stream = stream});
  float* first = m.translate(signal.samples);
  thrust::reverse(thrust::cuda::par.on(m.stream()), first, first + signal.n);
  m.pull();

  for (int i = 0; i < signal.n; ++i) ASSERT_EQ(samples[i], 255 - i);
}

TEST_F(FitIn, TheImageLivesInTheUsersPool) {
  Arena arena(1 << 20);
  {
    ferry::mirror m(signal, {.stream = stream, .memory = &arena});
    add_one<<<1, signal.n, 0, stream>>>(m.get());
    m.pull();

    EXPECT_EQ(samples[255], 256);
    EXPECT_EQ(arena.live(), 1);
    EXPECT_TRUE(arena.holds(m.get()));
    EXPECT_TRUE(arena.holds(m.translate(&samples[255])));
  }
  EXPECT_EQ(arena.live(), 0);

  Arena too_small(512);
  const auto failure = test::error_of([&] { ferry::mirror m(signal, {.memory = &too_small}); });
  ASSERT_TRUE(failure);
  EXPECT_EQ(failure->code(), ferry::errc::out_of_memory);
}

TEST_F(FitIn, AGraphReplaysKernelsOnAMirror) {
  ferry::mirror m(signal, {.stream = stream});
  cudaGraph_t graph;
  ferry::check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  add_one<<<1, signal.n, 0, stream>>>(m.get());
  ferry::check(cudaStreamEndCapture(stream, &graph));

  cudaGraphExec_t replay;
  ferry::check(cudaGraphInstantiate(&replay, graph));
  for (int step = 0; step < 3; ++step) {
    signal.samples[0] *= 10;
    m.push(ferry::same_shape);
    ferry::check(cudaGraphLaunch(replay, stream));
    m.pull(ferry::same_shape);
  }

  EXPECT_EQ(samples[0], 111);
  EXPECT_EQ(samples[255], 258);
  ferry::check(cudaGraphExecDestroy(replay));
  ferry::check(cudaGraphDestroy(graph));
}

TEST_F(FitIn, ATransferDuringCaptureIsRefusedAndTheCaptureGoesOn) {
  ferry::mirror m(signal, {.stream = stream});
  cudaGraph_t graph;
  ferry::check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  EXPECT_FERRY_ERROR(capturing, "", m.push());
  EXPECT_FERRY_ERROR(capturing, "", m.pull());
  ferry::launch({1, signal.n, 0, stream}, add_one, m);
  ferry::check(cudaStreamEndCapture(stream, &graph));

  cudaGraphExec_t replay;
  ferry::check(cudaGraphInstantiate(&replay, graph));
  ferry::check(cudaGraphLaunch(replay, stream));
  m.pull();
  EXPECT_EQ(samples[1], 2);
  ferry::check(cudaGraphExecDestroy(replay));
  ferry::check(cudaGraphDestroy(graph));
}

}  // namespace
