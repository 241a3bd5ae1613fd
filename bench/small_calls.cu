// Calls whose cost is latency: four tiny blocks, and a launch.
#include <ferry/cuda.cuh>

#include "harness.hpp"

#include <cstdio>
#include <vector>

namespace bench {

struct Tiny {
  int size;
  float* a;
  float* b;
  float* c;
};

}  // namespace bench

FERRY_DESCRIBE(bench::Tiny, (a, array(self.size)), (b, array(self.size)), (c, array(self.size)));

namespace bench {
namespace {

struct tiny_fixture {
  std::vector<float> a = std::vector(10, 1.5F), b = std::vector(10, 2.25F), c = std::vector(10, 4.125F);
  Tiny root{10, a.data(), b.data(), c.data()};
};

__global__ void sum_last(const Tiny* tiny, float* sum) { *sum = tiny->a[9] + tiny->b[9] + tiny->c[9]; }

void verify_tiny(const Tiny* on_device) {
  static float* sum = nullptr;
  if (sum == nullptr) check(cudaMallocHost(&sum, sizeof *sum));
  *sum = 0;
  sum_last<<<1, 1, 0, stream()>>>(on_device, sum);
  wait();
  verify(*sum == 7.875F, "the tiny blocks differ");
}

__global__ void scale(Tiny* tiny, int index, float factor, double offset) {
  tiny->a[index] = static_cast<float>(tiny->a[index] * factor + offset);
}

/// The host's time for one launch, among enough that the clock's grain does not matter and too few to fill the queue.
template <class Launch>
result time_launch(const Launch& launch) {
  constexpr int launches = 200;
  tiny_fixture tiny;
  ferry::mirror m(tiny.root, {.stream = stream()});
  int made = 0;
  const double seconds = median_of([&] {
    wait();
    made += launches;
    return seconds_for([&] {
      for (int index = 0; index != launches; ++index) launch(m);
    });
  });
  m.pull();
  verify(tiny.a[0] == 1.5F + static_cast<float>(made), "a launch was lost");
  return {seconds / launches};
}

template <class Use>
void with_tiny_by_hand(const Tiny& host, const Use& use) {
  const auto send = [](const auto* from, std::size_t count) {
    std::remove_cvref_t<decltype(*from)>* to = nullptr;
    check(cudaMalloc(&to, count * sizeof *from));
    check(cudaMemcpyAsync(to, from, count * sizeof *from, cudaMemcpyHostToDevice, stream()));
    return to;
  };
  const Tiny patched{host.size, send(host.a, host.size), send(host.b, host.size), send(host.c, host.size)};
  Tiny* root = send(&patched, 1);
  use(root);
  for (void* block : std::initializer_list<void*>{root, patched.a, patched.b, patched.c}) check(cudaFree(block));
}

}  // namespace

void add_small_calls() {
  add("tiny/by_hand", [] {
    const tiny_fixture tiny;
    with_tiny_by_hand(tiny.root, verify_tiny);
    // A program that has nothing else allocated pays the driver for a fresh 2 MiB each time. This one does not.
    void* neighbour = nullptr;
    check(cudaMalloc(&neighbour, 256));
    const double seconds = median_time([&] { with_tiny_by_hand(tiny.root, [](Tiny*) { wait(); }); });
    check(cudaFree(neighbour));
    return result{seconds};
  });
  add("tiny/by_hand_alone", [] {
    const tiny_fixture tiny;
    return result{median_time([&] { with_tiny_by_hand(tiny.root, [](Tiny*) { wait(); }); })};
  });
  add("launch/chevrons",
      [] { return time_launch([](ferry::mirror<Tiny>& m) { scale<<<1, 1, 0, stream()>>>(m.get(), 0, 1.0F, 1.0); }); });
  add("launch/checked", [] {
    return time_launch([](ferry::mirror<Tiny>& m) { ferry::launch({1, 1, 0, stream()}, scale, m, 0, 1.0F, 1.0); });
  });
  add("tiny/first", [] {
    tiny_fixture tiny;
    verify_tiny(ferry::mirror(tiny.root, {.stream = stream()}).get());
    return result{median_time([&] { const ferry::mirror m(tiny.root, {.stream = stream()}); })};
  });
}

double cold_first_seconds(bool by_hand) {
  tiny_fixture tiny;
  wait();  // CUDA's own start-up
  double seconds = 0;
  const auto start = std::chrono::steady_clock::now();
  const auto stop = [&](const Tiny* on_device) {
    wait();
    seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    verify_tiny(on_device);
  };
  by_hand ? with_tiny_by_hand(tiny.root, stop) : stop(ferry::mirror(tiny.root, {.stream = stream()}).get());
  return seconds;
}

}  // namespace bench
