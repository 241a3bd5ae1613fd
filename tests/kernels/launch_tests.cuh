// check, sync, launch, in and inout.
#pragma once

#include "fixtures.cuh"

#include <cstdint>
#include <cstdlib>
#include <utility>
#include <vector>

__global__ void stranded_kernel();

struct Cursor {
  int* at;
};
FERRY_DESCRIBE(Cursor, (at, link()));

namespace launching {

struct Counts {
  int copies = 0;
  int destructions = 0;
};

class Owner {
 public:
  Owner(Counts& counts, int value) : counts_(&counts), value_(value) {}
  Owner(const Owner& other) : counts_(other.counts_), value_(other.value_) { ++counts_->copies; }
  ~Owner() { ++counts_->destructions; }
  [[nodiscard]] __device__ int value() const { return value_; }

 private:
  Counts* counts_;
  int value_;
};
struct DerivedOwner : Counts, Owner {
  using Owner::Owner;
};

struct Large {
  // With one pointer after it, this is the most that a kernel can take.
  int values[(ferry::detail::most_parameter_bytes - sizeof(int*)) / 8 * 2];
};
struct alignas(64) Aligned {
  int value;
};
struct Tagged : Counts, Aligned {};

__global__ void nothing() {}
__global__ void __launch_bounds__(64) bounded() {}
__global__ void crash(int* null) { *null = 1; }
void not_a_kernel() {}

__global__ void shape(unsigned* out) {
  unsigned shared_bytes;
  asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(shared_bytes));
  const unsigned seen[] = {gridDim.x, gridDim.y, gridDim.z, blockDim.x, blockDim.y, blockDim.z, shared_bytes};
  for (int i = 0; i != 7; ++i) out[i] = seen[i];
}
__global__ void mixed(char a, double b, short c, Aligned d, const int* __restrict__ e, dim3 f, double* out) {
  *out = a + b + c + d.value + (e == nullptr ? 1000 : 0) + f.x;
}
__global__ void add_pointer(Row* row, int amount) { row->v[threadIdx.x] += amount; }
__global__ void add_value(Row row, int amount) { row.v[threadIdx.x] += amount; }
__global__ void add_reference(Row& row, int amount) { row.v[threadIdx.x] += amount; }
__global__ void add_const(const Row* row, int amount) { row->v[threadIdx.x] += amount; }
__global__ void shorten(Row* row) { --row->n; }
__global__ void store_length(Row row) { row.v[0] = row.n; }
__global__ void add_ints(int* values, int amount) { values[threadIdx.x] += amount; }
__global__ void add_to_base(Aligned* base) { ++base->value; }
__global__ void add_rows(int scale, Row from, Row to) { to.v[threadIdx.x] += scale * from.v[threadIdx.x]++; }
__global__ void last_of(Large large, int* out) { *out = large.values[std::size(large.values) - 1]; }
__global__ void value_of(Owner owner, int* out) { *out = owner.value(); }
__global__ void advance(Row* row, Cursor* cursor, int* element) {
  *element = cursor->at == element && element == row->v + 1 ? -1 : -2;
  ++cursor->at;
}
__global__ void copy_first(const int* from, int* to) { *to = from != nullptr ? *from : -1; }
__global__ void slowly_append(int* digits, int digit) {
  test::spin_for();
  *digits = *digits * 10 + digit;
}
__global__ void append(int* digits, int digit) { *digits = *digits * 10 + digit; }
__global__ void allocate(int** out) { *(*out = new int) = 7; }
__global__ void release(int* block) { delete block; }
template <class Work>
__global__ void call(Work work, int* out) {
  *out = work();
}

TEST(Check, NamesTheCallerTheErrorAndItsCause) {
  ferry::check(cudaSuccess);
  const std::string place = std::string(__FILE__) + ":" + std::to_string(__LINE__ + 1) + ": cudaErrorInvalidValue";
  const auto failure = test::error_of([] { ferry::check(cudaErrorInvalidValue); });
  ASSERT_TRUE(failure);
  EXPECT_EQ(failure->code(), ferry::errc::cuda);
  EXPECT_EQ(failure->cuda_status(), cudaErrorInvalidValue);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, place, failure->what());
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "ferry::symbol", failure->what());
  EXPECT_FERRY_ERROR(out_of_memory, "", ferry::check(cudaErrorMemoryAllocation));
  EXPECT_FERRY_ERROR(capturing, "", ferry::check(cudaErrorStreamCaptureIsolation));
  EXPECT_MESSAGE("forked", ferry::check(cudaErrorInitializationError));
  for (const int sticky : {700, 702, 710, 714, 715, 716, 717, 718, 719, 810, 911}) {
    EXPECT_MESSAGE("must restart", ferry::check(static_cast<cudaError_t>(sticky)));
  }
}

TEST(Check, LeavesTheCallersOwnLastErrorAndNoneOfItsOwn) {
  SKIP_WITHOUT_GPU();
  EXPECT_FERRY_ERROR(no_device, "", ferry::check(cudaSetDevice(-1)));
  EXPECT_FERRY_ERROR(bad_launch, "", ferry::launch({1, 128}, bounded));
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);

  ASSERT_EQ(cudaSetDevice(-1), cudaErrorInvalidDevice);
  int value = 0;
  ferry::launch({1, 1}, add_ints, ferry::inout(value), 1);
  ferry::sync();
  EXPECT_EQ(cudaGetLastError(), cudaErrorInvalidDevice);
}

TEST(Launch, RefusesAnImpossibleGridWithoutWrapping) {
  EXPECT_FERRY_ERROR(bad_launch, "", ferry::launch({-1, 1}, nothing));
  EXPECT_MESSAGE("grid.x is -1,", ferry::launch({-1, 1}, nothing));
  EXPECT_MESSAGE("grid.x is 0,", ferry::launch({0, 1}, nothing));
  EXPECT_MESSAGE("grid.x is 4294967297,", ferry::launch({(std::size_t{1} << 32U) + 1, 1}, nothing));
  EXPECT_MESSAGE("grid.x is -4294967295,", ferry::launch({1 - (std::int64_t{1} << 32U), 1}, nothing));
  EXPECT_MESSAGE("grid.y is 65536,", ferry::launch({{1, 65536}, 1}, nothing));
  EXPECT_MESSAGE("grid.z is 0,", ferry::launch({dim3(1, 1, 0), 1}, nothing));
  EXPECT_MESSAGE("block.x is 1025,", ferry::launch({1, 1025}, nothing));
  EXPECT_MESSAGE("block.z is 65,", ferry::launch({1, {1, 1, 65}}, nothing));
  EXPECT_MESSAGE("block has 2048 threads", ferry::launch({1, {64, 32}}, nothing));
  EXPECT_MESSAGE("shared_bytes is -8,", ferry::launch({1, 1, -8}, nothing));
  EXPECT_MESSAGE("shared_bytes is 4294967296,", ferry::launch({1, 1, std::size_t{1} << 32U}, nothing));
}

TEST(Launch, RefusesAnEmptyMirrorAndOneOnTheHost) {
  int value = 0;
  const ferry::mirror<int> empty;
  const ferry::mirror on_host(value, {.device = ferry::host});
  EXPECT_FERRY_ERROR(not_mirrored, "", ferry::launch({1, 1}, copy_first, nullptr, empty));
  EXPECT_MESSAGE("argument 2", ferry::launch({1, 1}, copy_first, nullptr, empty));
  EXPECT_FERRY_ERROR(host_pointer, "", ferry::launch({1, 1}, copy_first, on_host, empty));
}

TEST(Launch, SaysSoWhenThereIsNoGpu) {
  if (ferry::gpu_count() != 0) GTEST_SKIP() << "needs a machine with no GPU";
  int value = 0;
  EXPECT_FERRY_ERROR(no_device, "", ferry::launch({1, 1}, nothing));
  EXPECT_FERRY_ERROR(no_device, "", ferry::launch({1, 1}, add_ints, ferry::inout(value), 1));
  EXPECT_FERRY_ERROR(no_device, "", ferry::sync());
}

TEST(Launch, NamesWhatTheKernelDoesNotAllow) {
  SKIP_WITHOUT_GPU();
  EXPECT_MESSAGE("__launch_bounds__ allow 64", ferry::launch({1, 128}, bounded));
  EXPECT_MESSAGE("cudaFuncAttributeMaxDynamicSharedMemorySize", ferry::launch({1, 1, 1 << 20}, nothing));
  EXPECT_MESSAGE("__global__", ferry::launch({1, 1}, not_a_kernel));
}

TEST(Launch, TakesEveryFormOfGrid) {
  SKIP_WITHOUT_GPU();
  enum { width = 3 };
  using seen = std::array<unsigned, 7>;
  const auto launched = [](const ferry::launch_config& config) {
    seen out{};
    ferry::launch(config, shape, ferry::inout(out.data(), ferry::array(7)));
    return out;
  };
  const test::own_stream stream;
  EXPECT_EQ(launched({std::size_t{5}, short{2}}), (seen{5, 1, 1, 2, 1, 1, 0}));
  EXPECT_EQ(launched({dim3(2, 3, 4), {width, 2L, 5U}, sizeof(double) * 16, stream}), (seen{2, 3, 4, 3, 2, 5, 128}));
  EXPECT_EQ(launched({.grid = {2, 2}, .block = width, .stream = stream}), (seen{2, 2, 1, 3, 1, 1, 0}));
}

TEST(Launch, ConvertsAndAlignsArguments) {
  SKIP_WITHOUT_GPU();
  double sum = 0;
  ferry::launch({1, 1}, mixed, 1, 0.5F, std::size_t{20}, Aligned{300}, nullptr, 4000, ferry::inout(sum));
  EXPECT_EQ(sum, 5321.5);

  Large large{};
  large.values[std::size(large.values) - 1] = 9;
  int last = 0;
  ferry::launch({1, 1}, last_of, large, ferry::inout(last));
  EXPECT_EQ(last, 9);
}

void launch_lambda(int captured, int& out) {
  const auto work = [captured] __device__ { return captured + 1; };
  ferry::launch({1, 1}, call<decltype(work)>, work, ferry::inout(out));
}

TEST(Launch, PassesALambda) {
  SKIP_WITHOUT_GPU();
  int out = 0;
  launch_lambda(41, out);
  EXPECT_EQ(out, 42);
}

TEST(Launch, RunsNoCopyConstructorOrDestructor) {
  SKIP_WITHOUT_GPU();
  Counts counts;
  const Owner owner(counts, 5);
  DerivedOwner derived(counts, 6);
  int out = 0;
  ferry::launch({1, 1}, value_of, owner, ferry::inout(out));
  EXPECT_EQ(out, 5);
  ferry::launch({1, 1}, value_of, derived, ferry::inout(out));
  EXPECT_EQ(out, 6);
  EXPECT_EQ(counts.copies + counts.destructions, 0);
}

TEST(Launch, GivesAMirrorAsTheParameterAsks) {
  SKIP_WITHOUT_GPU();
  int values[2] = {0, 1};
  Row row{2, values};
  ferry::mirror m(row);
  ferry::launch({1, 2}, add_pointer, m, 10);
  ferry::launch({1, 2}, add_value, m, 100);
  ferry::launch({1, 2}, add_reference, m, 1000);
  ferry::launch({1, 2}, add_const, std::as_const(m), 10000);
  ferry::launch({1, 2}, add_value, m.value(), 100000);
  m.pull();
  EXPECT_EQ(values[1], 111111);

  ferry::mirror whole_array(values);
  ferry::launch({1, 2}, add_ints, whole_array, -111110);
  whole_array.pull();
  EXPECT_EQ(values[1], 1);

  Tagged tagged{};
  ferry::launch({1, 1}, add_to_base, ferry::inout(tagged));
  EXPECT_EQ(std::pair(tagged.copies, tagged.value), std::pair(0, 1));
}

TEST(Launch, GivesByValueTheRootThatEarlierLaunchesLeft) {
  SKIP_WITHOUT_GPU();
  int values[3] = {};
  Row row{3, values};
  ferry::mirror m(row);
  ferry::launch({1, 1}, shorten, m);
  ferry::launch({1, 1}, store_length, m);
  const std::size_t received = m.stats().bytes_received;
  ferry::launch({1, 1}, add_const, m, 10);
  ferry::launch({1, 1}, add_value, m, 100);
  EXPECT_EQ(m.stats().bytes_received, received);
  ferry::launch({1, 1}, shorten, m);
  EXPECT_EQ(m.value().n, 1);
  m.pull();
  EXPECT_EQ(values[0], 112);
}

TEST(Launch, OrdersTheKernelBetweenTheMirrorsWork) {
  SKIP_WITHOUT_GPU();
  const test::own_stream own;
  const test::own_stream other;
  int digits = 0;
  ferry::mirror m(digits, {.stream = own});
  ferry::launch({1, 1, 0, own}, append, m, 0);  // loading a kernel would wait for the others
  ferry::launch({1, 1, 0, own}, slowly_append, m.get(), 1);
  ferry::launch({1, 1, 0, other}, append, m, 2);
  ferry::launch({1, 1, 0, other}, slowly_append, m, 3);
  ferry::launch({1, 1, 0, own}, append, m.get(), 4);
  ferry::launch({1, 1}, slowly_append, m, 5);
  m.pull();
  EXPECT_EQ(digits, 12345);
}

TEST(Launch, CanBeCaptured) {
  SKIP_WITHOUT_GPU();
  const test::own_stream captured(cudaStreamDefault);  // it blocks the legacy stream, which makes using that an error
  const test::own_stream outside;
  int digits = 0;
  int more = 0;
  {
    ferry::mirror on_default(digits);
    ferry::mirror on_captured(more, {.stream = captured});
    ferry::check(cudaStreamBeginCapture(captured, cudaStreamCaptureModeGlobal));
    ferry::launch({1, 1, 0, captured}, append, on_default, 1);
    ferry::launch({1, 1, 0, captured}, append, on_default.get(), 2);
    ferry::launch({1, 1, 0, captured}, append, on_captured, 3);
    EXPECT_FERRY_ERROR(capturing, "", ferry::launch({1, 1, 0, captured}, append, ferry::inout(more), 9));
    EXPECT_FERRY_ERROR(capturing, "", ferry::launch({1, 1, 0, outside}, append, on_captured, 9));
    EXPECT_FERRY_ERROR(capturing, "", ferry::launch({1, 1}, append, on_captured, 9));
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t runnable = nullptr;
    ferry::check(cudaStreamEndCapture(captured, &graph));
    ferry::check(cudaGraphInstantiate(&runnable, graph));
    for (int replay = 0; replay != 2; ++replay) ferry::check(cudaGraphLaunch(runnable, captured));
    on_default.pull();
    on_captured.pull();
    ferry::check(cudaGraphExecDestroy(runnable));
    ferry::check(cudaGraphDestroy(graph));
  }
  EXPECT_EQ(digits, 1212);
  EXPECT_EQ(more, 33);
}

TEST(Launch, AcceptsWhateverTheGpuCanReach) {
  SKIP_WITHOUT_GPU();
  const test::device_ints ints(1 << 19);
  int* pinned = nullptr;
  ferry::check(cudaMallocHost(&pinned, sizeof(int)));
  *pinned = 3;
  ferry::launch({1, 1}, copy_first, pinned, ints.data);
  ferry::launch({1, 1}, add_value, Row{1, ints.data}, 4);
  ferry::launch({1, 1}, call<std::true_type>, std::true_type{}, ints.data + 1);
  ferry::launch({1, 1}, copy_first, ints.data, pinned);
  ferry::sync();
  EXPECT_EQ(*pinned, 7);
  ferry::check(cudaFreeHost(pinned));
  EXPECT_NO_THROW(ferry::detail::require_reachable(test::address(ints.data + (1 << 19)), {}));

  const test::device_ints slot(2);
  ferry::launch({1, 1}, allocate, reinterpret_cast<int**>(slot.data));
  int* const from_kernel = test::peek(ferry::gpu(0), reinterpret_cast<int**>(slot.data));
  int value = 0;
  ferry::launch({1, 1}, copy_first, from_kernel, ferry::inout(value));
  ferry::launch({1, 1}, release, from_kernel);
  EXPECT_EQ(value, 7);
}

TEST(Launch, RefusesAHostPointerBeforeAnythingRuns) {
  SKIP_WITHOUT_GPU();
  SKIP_IF_GPU_REACHES_HOST();
  int value = 1;
  int out = 0;
  Row row{1, &value};
  EXPECT_FERRY_ERROR(host_pointer, "", ferry::launch({1, 1}, copy_first, &value, ferry::inout(out)));
  EXPECT_FERRY_ERROR(host_pointer, "Row.v", ferry::launch({1, 1}, add_value, row, 1));
  EXPECT_FERRY_ERROR(host_pointer, "", ferry::launch({1, 1}, add_reference, row, 1));
  ferry::sync();
  EXPECT_EQ(out, 0);
}

TEST(Launch, SaysWhenTheBinaryIsForAnotherArchitecture) {
  SKIP_WITHOUT_GPU();
  int major = 0;
  ferry::check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0));
  if (major == 7) GTEST_SKIP() << "this GPU can load the other architecture";
  EXPECT_MESSAGE("another architecture", ferry::launch({1, 1}, stranded_kernel));
}

TEST(LaunchDeathTest, AKernelsFaultIsExplained) {
  SKIP_WITHOUT_GPU();
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // the fault is sticky, so it needs a process of its own
  const auto fault = [] {
    ferry::launch({1, 1}, crash, nullptr);
    std::fputs(test::message_of([] { ferry::sync(); }).c_str(), stderr);
    std::_Exit(0);
  };
  EXPECT_EXIT(fault(), testing::ExitedWithCode(0), "launch_tests.cuh:.*cudaErrorIllegalAddress.*null.*must restart");
}

TEST(InOut, OnlyInoutComesBack) {
  SKIP_WITHOUT_GPU();
  int from_values[2] = {1, 2};
  int to_values[2] = {100, 200};
  Row from{2, from_values};
  Row to{2, to_values};
  ferry::launch({1, 2}, add_rows, 10, ferry::in(from), ferry::inout(to));
  EXPECT_EQ(std::pair(from_values[1], to_values[1]), std::pair(2, 220));
  ferry::launch({1, 2}, add_rows, 1, ferry::inout(from), ferry::in(Row{2, to_values}));
  EXPECT_EQ(std::pair(from_values[1], to_values[1]), std::pair(3, 220));
  ferry::launch({1, 2}, add_ints, ferry::in(to_values), 1);
  ferry::launch({1, 2}, add_ints, ferry::inout(to_values), 5);
  EXPECT_EQ(to_values[1], 225);
}

TEST(InOut, AllOfOneLaunchShareOneImage) {
  SKIP_WITHOUT_GPU();
  int values[3] = {1, 2, 3};
  Row row{3, values};
  Cursor cursor{&values[1]};
  ferry::launch({1, 1}, advance, ferry::in(row), ferry::inout(cursor), ferry::inout(values[1]));
  EXPECT_EQ(values[1], -1);
  EXPECT_EQ(cursor.at, &values[2]);
}

TEST(InOut, TakesAPointerAndARule) {
  SKIP_WITHOUT_GPU();
  const std::vector<int> from{8};
  std::vector<int> to{1};
  const auto copy = [&](const int* first, int count) {
    ferry::launch({1, 1}, copy_first, ferry::in(first, ferry::array(count)),
                  ferry::inout(to.data(), ferry::array(1).out()));
    return to[0];
  };
  EXPECT_EQ(copy(from.data(), 1), 8);
  EXPECT_EQ(copy(nullptr, 1), -1);
  EXPECT_FERRY_ERROR(bad_count, "int", copy(from.data(), -1));
}

}  // namespace launching
