// ferry::symbol, and mirrors that are rooted in one.
#pragma once

#include "fixtures.cuh"

#include <array>
#include <span>
#include <utility>
#include <vector>

const void* stranded_shadow();

struct Ring {
  int value;
  Ring* next;
};
FERRY_DESCRIBE(Ring, (next, one()));

namespace symbols {

struct Pair {
  char tag;
  double value;
};

__device__ int scalar = 7;
__device__ volatile int flag;
__device__ Pair pair;
__device__ int numbers[6];
__device__ int grid[2][3];
__constant__ float weights[4];
__device__ const int* pointer;
__device__ int* pointers[2];
__device__ Row row;
__device__ Row rows[2];
__constant__ Row constant_row;
__constant__ Row* row_pointer;
__device__ int* elements;
__device__ Ring ring;
__constant__ Ring constant_ring;
int not_on_device;

__global__ void weigh(float* out) { *out = weights[0] + 10 * weights[3] + 100 * grid[1][2] + pair.value; }
__global__ void slowly_double() {
  test::spin_for();
  scalar *= 2;
}
__global__ void increment(int* value) { ++*value; }
__global__ void grow_row() { row.v[0] += row.n--; }
__global__ void grow_rows() { rows[1].v[0] += rows[1].n; }
__global__ void grow_constant_row() { constant_row.v[0] += constant_row.n; }
__global__ void grow_through_pointers() { row_pointer->v[0] += ++elements[1]; }
__global__ void turn_ring() {
  ring.value = ring.next->next == &ring ? 100 : -100;
  ring.next->value += 10;
  ring.next = &ring;
}

TEST(Symbol, HoldsScalarsStructsAndArrays) {
  SKIP_WITHOUT_GPU();
  EXPECT_EQ(ferry::symbol<scalar>.read(), 7);
  ferry::symbol<flag>.write(3);
  EXPECT_EQ(ferry::symbol<flag>.read(0), 3);

  ferry::symbol<pair>.write({'p', 0.5});
  ferry::symbol<weights>.write({1.0F, 0.0F, 0.0F, 2.0F});
  const int table[2][3] = {{0, 0, 0}, {0, 0, 3}};
  ferry::symbol<grid>.write(table);
  float sum = 0;
  ferry::launch({1, 1}, weigh, ferry::inout(sum));
  EXPECT_EQ(sum, 321.5F);

  Pair copy{};
  ferry::symbol<pair>.read(copy);
  EXPECT_EQ(copy.tag, 'p');
  EXPECT_EQ(ferry::symbol<grid>.read()[1][2], 3);
  std::vector<int> flat(6);
  ferry::symbol<grid>.read(flat);
  EXPECT_EQ(flat[5], 3);
}

TEST(Symbol, MovesPartOfAnArray) {
  SKIP_WITHOUT_GPU();
  constexpr auto all = ferry::symbol<numbers>;
  std::vector<int> part{7, 8};
  all.write(std::array{0, 1, 2, 3, 4, 5});
  all.write(std::span(part), 4);
  all.write(std::span(part).first(1));
  all.write(std::span<int>(), 6);
  ferry::launch({1, 1}, increment, all.address() + 2);
  EXPECT_EQ(all.read(), (std::array{7, 1, 3, 3, 7, 8}));
  all.read(std::span(part), 1);
  EXPECT_EQ(part, (std::vector{1, 3}));
}

TEST(Symbol, RefusesAPartOutsideTheArray) {
  std::vector<int> part(2);
  EXPECT_FERRY_ERROR(bad_count, "", ferry::symbol<numbers>.write(std::span(part), 5));
  EXPECT_MESSAGE("numbers> has 6 elements, but was given 2 from offset -1", ferry::symbol<numbers>.read(part, -1));
  EXPECT_FERRY_ERROR(bad_count, "", ferry::symbol<numbers>.write(part, ~std::size_t{0}));
  EXPECT_MESSAGE("resize", ferry::symbol<numbers>.read(part));
}

TEST(Symbol, KeepsToItsStream) {
  SKIP_WITHOUT_GPU();
  const test::own_stream stream;
  int* pinned = nullptr;
  ferry::check(cudaMallocHost(&pinned, sizeof(int)));
  ferry::launch({1, 1, 0, stream}, slowly_double);
  ferry::symbol<scalar>.write(*pinned = 4, stream);
  *pinned = -1;  // write has returned, so this is too late to be sent
  ferry::launch({1, 1, 0, stream}, slowly_double);
  EXPECT_EQ(ferry::symbol<scalar>.read(stream), 8);
  ferry::check(cudaFreeHost(pinned));

  ferry::check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  EXPECT_FERRY_ERROR(capturing, "", ferry::symbol<scalar>.write(1, stream));
  cudaGraph_t graph = nullptr;
  ferry::check(cudaStreamEndCapture(stream, &graph));
  ferry::check(cudaGraphDestroy(graph));
  ferry::symbol<scalar>.write(7);
}

TEST(Symbol, TakesDevicePointers) {
  SKIP_WITHOUT_GPU();
  const test::device_ints ints(1);
  ferry::symbol<pointer>.write(ints.data);
  EXPECT_EQ(ferry::symbol<pointer>.read(), ints.data);
  ferry::symbol<pointer>.write(nullptr);
  EXPECT_EQ(ferry::symbol<pointer>.read(), nullptr);
  ferry::symbol<row>.write({1, ints.data});
  EXPECT_EQ(ferry::symbol<row>.read().v, ints.data);
}

TEST(Symbol, RefusesHostPointers) {
  SKIP_WITHOUT_GPU();
  SKIP_IF_GPU_REACHES_HOST();
  int value = 0;
  const Row on_host{1, &value};
  ferry::symbol<row>.write({5, nullptr});
  EXPECT_FERRY_ERROR(host_pointer, "", ferry::symbol<pointer>.write(&value));
  EXPECT_FERRY_ERROR(host_pointer, "int*[1]", ferry::symbol<pointers>.write({nullptr, &value}));
  EXPECT_FERRY_ERROR(host_pointer, "Row.v", ferry::symbol<row>.write(on_host));
  EXPECT_FERRY_ERROR(host_pointer, "Row[1].v", ferry::symbol<rows>.write(std::span(&on_host, 1), 1));
  EXPECT_MESSAGE("symbols::row>", ferry::symbol<row>.write(on_host));
  EXPECT_EQ(ferry::symbol<row>.read().n, 5);
}

TEST(Symbol, NamesAVariableThatIsNotOnTheDevice) {
  SKIP_WITHOUT_GPU();
  int value = 0;
  EXPECT_FERRY_ERROR(bad_symbol, "", ferry::symbol<not_on_device>.write(1));
  EXPECT_FERRY_ERROR(bad_symbol, "", ferry::mirror m(value, ferry::symbol<not_on_device>));
  EXPECT_MESSAGE("not_on_device>", static_cast<void>(ferry::symbol<not_on_device>.address()));
  EXPECT_MESSAGE("not __device__", static_cast<void>(ferry::symbol<not_on_device>.read()));
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
}

TEST(Symbol, SaysWhenTheBinaryIsForAnotherArchitecture) {
  SKIP_WITHOUT_GPU();
  int major = 0;
  ferry::check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0));
  if (major == 7) GTEST_SKIP() << "this GPU can load the other architecture";
  EXPECT_MESSAGE("another architecture", ferry::detail::find_symbol(stranded_shadow(), "stranded_variable"));
}

TEST(SymbolRoot, InADeviceVariableComesBack) {
  SKIP_WITHOUT_GPU();
  int values[3] = {10, 20, 30};
  Row host{3, values};
  ferry::mirror m(host, ferry::symbol<row>);
  EXPECT_EQ(m.get(), ferry::symbol<row>.address());
  ferry::launch({1, 1}, grow_row);
  m.pull();
  EXPECT_EQ(std::pair(host.n, values[0]), std::pair(2, 13));
  EXPECT_EQ(host.v, values);

  host.n = 1;
  m.push(host.n);
  ferry::launch({1, 1}, grow_row);
  m.pull();
  EXPECT_EQ(std::pair(host.n, values[0]), std::pair(0, 14));

  host = {2, values + 1};
  m.rebuild();
  ferry::launch({1, 1}, grow_row);
  m.pull();
  EXPECT_EQ(values[1], 22);
}

TEST(SymbolRoot, MayBeAnArray) {
  SKIP_WITHOUT_GPU();
  int values[3] = {10, 20, 30};
  Row host[2] = {{1, values}, {2, values + 1}};
  ferry::mirror m(host, ferry::symbol<rows>);
  ferry::launch({1, 1}, grow_rows);
  m.pull();
  EXPECT_EQ(values[1], 22);
}

TEST(SymbolRoot, InAConstantVariableStaysButWhatItLeadsToComesBack) {
  SKIP_WITHOUT_GPU();
  int values[2] = {10, 20};
  Row host{2, values};
  ferry::mirror m(host, ferry::symbol<constant_row>);
  ferry::launch({1, 1}, grow_constant_row);
  ferry::symbol<constant_row>.write({1, m.translate(values)});
  m.pull();
  EXPECT_EQ(std::pair(host.n, values[0]), std::pair(2, 12));
  m.push();
  ferry::launch({1, 1}, grow_constant_row);
  m.pull();
  EXPECT_EQ(values[0], 14);
}

TEST(SymbolRoot, CanBePointedToUnlessConstant) {
  SKIP_WITHOUT_GPU();
  const auto other = std::make_unique<Ring>();
  Ring first{1, other.get()};
  *other = {2, &first};
  EXPECT_FERRY_ERROR(bad_symbol, "Ring.next.next", ferry::mirror m(first, ferry::symbol<constant_ring>));

  ferry::mirror m(first, ferry::symbol<ring>);
  ferry::launch({1, 1}, turn_ring);
  m.pull();
  EXPECT_EQ(std::pair(first.value, other->value), std::pair(100, 12));
  EXPECT_EQ(first.next, &first);
}

TEST(SymbolRoot, MayTouchAnotherBlockButNotOverlapOne) {
  SKIP_WITHOUT_GPU();
  struct {
    Row head;
    int tail[2];
  } both{{2, nullptr}, {10, 20}};
  both.head.v = both.tail;
  ferry::mirror m(both.head, ferry::symbol<row>);
  ferry::launch({1, 1}, grow_row);
  m.pull();
  EXPECT_EQ(both.tail[0], 12);
  EXPECT_EQ(both.head.v, both.tail);

  both.head = {6, &both.head.n};
  EXPECT_FERRY_ERROR(bad_symbol, "Row", m.rebuild());
}

TEST(SymbolRoot, APointerVariableReceivesGet) {
  SKIP_WITHOUT_GPU();
  int value = 100;
  int others[2] = {1, 2};
  Row host{1, &value};
  ferry::mirror m(host, ferry::symbol<row_pointer>);
  ferry::mirror list(others, ferry::array(2), ferry::symbol<elements>);
  m.rebuild();
  EXPECT_EQ(ferry::symbol<row_pointer>.read(), m.get());
  ferry::launch({1, 1}, grow_through_pointers);
  m.pull();
  list.pull();
  EXPECT_EQ(std::pair(value, others[1]), std::pair(103, 3));

  const ferry::mirror whole_array(others, ferry::symbol<elements>);
  EXPECT_EQ(ferry::symbol<elements>.read(), whole_array.translate(&others[0]));
}

TEST(SymbolRoot, LeavesNoDanglingPointer) {
  SKIP_WITHOUT_GPU();
  int values[2] = {10, 20};
  Row host{2, values};
  {
    const ferry::mirror in_device(host, ferry::symbol<row>);
    const ferry::mirror in_constant(host, ferry::symbol<constant_row>);
    const ferry::mirror pointed_to(host, ferry::symbol<row_pointer>);
  }
  EXPECT_EQ(ferry::symbol<row>.read().n, 2);
  EXPECT_EQ(ferry::symbol<row>.read().v, nullptr);
  EXPECT_EQ(ferry::symbol<constant_row>.read().v, nullptr);
  EXPECT_EQ(ferry::symbol<row_pointer>.read(), nullptr);

  ferry::mirror m(host, ferry::symbol<row>);
  m = ferry::mirror(host, ferry::symbol<row>);
  EXPECT_EQ(ferry::symbol<row>.read().v, m.translate(values));
  const test::device_ints own(1);
  const Row by_hand{1, own.data};
  ferry::check(cudaMemcpyToSymbol(row, &by_hand, sizeof by_hand));
  m = {};
  EXPECT_EQ(ferry::symbol<row>.read().v, own.data);
}

TEST(SymbolRoot, NeedsAGpu) {
  Row host{0, nullptr};
  EXPECT_FERRY_ERROR(bad_symbol, "", ferry::mirror m(host, ferry::symbol<row>, {.device = ferry::host}));
}

}  // namespace symbols
