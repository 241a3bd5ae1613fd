// The mirror's calls, and what each does when the host or a kernel has changed the structure.
#include "core/logged.hpp"
#include "core/sample_mesh.hpp"
#include "support/counting_memory.hpp"
#include "support/tiny_limits.hpp"

#include <memory>
#include <tuple>
#include <utility>

using test::peek;
using test::run;

DEVICE_TEST(Mirror, MovingLeavesItEmpty) {
  sample_mesh s;
  ferry::mirror first(s.mesh, {.device = device});
  const Mesh* root = first.get();
  ferry::mirror<Mesh> second;
  EXPECT_FERRY_ERROR(not_mirrored, "", second.pull());
  second = std::move(first);
  EXPECT_EQ(second.get(), root);
  EXPECT_EQ(second.device(), device);
  EXPECT_EQ(first.get(), nullptr);  // NOLINT(bugprone-use-after-move)
}

DEVICE_TEST(Mirror, APointerAndARuleMakeARoot) {
  sample_mesh s;
  std::vector<float*> rows{s.cells[1].w, s.cells[3].w};
  ferry::mirror m(rows.data(), ferry::array(2, ferry::array(4)), {.device = device});
  static_assert(std::is_same_v<decltype(m.get()), float**>);
  run(device, m.get(), [] HD(float** r) { r[0][3] += r[1][0]; });
  m.pull();
  EXPECT_EQ(s.weights[1][3], 4);
  EXPECT_NE(ferry::mirror(rows[0], ferry::array(0), {.device = device}).get(), nullptr);
  EXPECT_EQ(ferry::mirror(static_cast<float*>(nullptr), ferry::array(0), {.device = device}).get(), nullptr);
}

DEVICE_TEST(Mirror, AConstRootStaysButWhatItPointsToComesBack) {
  sample_mesh s;
  ferry::mirror m(std::as_const(s.mesh), {.device = device});
  static_assert(std::is_same_v<decltype(m.get()), const Mesh*>);
  run(device, m.get(), [] HD(const Mesh* mesh) { const_cast<Mesh*>(mesh)->dt = mesh->cells[0].w[0] = 9; });
  m.pull();
  EXPECT_EQ(s.mesh.dt, 0.5);
  EXPECT_EQ(s.weights[0][0], 9);
}

DEVICE_TEST(Mirror, ValueIsTheRootAsOfTheLastTransfer) {
  sample_mesh s;
  ferry::mirror m(s.mesh, {.device = device});
  s.mesh.dt = 1;
  EXPECT_EQ(m.value().dt, 0.5);
  EXPECT_EQ(m.value().cells, m.translate(s.mesh.cells));
  m.push(s.mesh.dt);
  EXPECT_EQ(m.value().dt, 1);
  run(device, m.get(), [] HD(Mesh * mesh) { mesh->dt = 2; });
  m.pull();
  EXPECT_EQ(m.value().dt, 2);
  EXPECT_EQ(m.translate(static_cast<Cell*>(nullptr)), nullptr);
}

DEVICE_TEST(Mirror, PushAcceptsSwapsAndShorteningAndKeepsAddresses) {
  sample_mesh s;
  ferry::mirror m(s.mesh, {.device = device});
  const float* row = m.translate(s.cells[1].w);
  std::swap(s.cells[0].w, s.cells[1].w);
  s.mesh.count = 4;
  s.weights[4] = {};
  s.weights[4].shrink_to_fit();  // what nothing reaches may be freed
  m.push();
  EXPECT_EQ(peek(device, m.translate(&s.cells[0].w)), row);
  m.pull();
  EXPECT_EQ(m.stats().allocations, 1U);
}

DEVICE_TEST(Mirror, AFailedRebuildLeavesTheOldImage) {
  sample_mesh s;
  ferry::mirror m(s.mesh, {.device = device});
  std::vector<float> longer(100, 7);
  s.cells[3] = {100, longer.data(), nullptr};
  s.cells[2].n = -1;
  EXPECT_FERRY_ERROR(bad_count, "Mesh.cells[2].w", m.rebuild());
  EXPECT_EQ(peek(device, m.target(s.cells[3].w)), 3);
  s.cells[2].n = 1;
  m.rebuild();
  EXPECT_EQ(peek(device, m.target(s.cells[3].w) + 99), 7);
  EXPECT_EQ(m.stats().allocations, 2U);
}

DEVICE_TEST(Mirror, PullTranslatesPointersThatAKernelChanged) {
  sample_mesh s;
  ferry::mirror m(s.mesh, {.device = device});
  run(device, m.get(), [] HD(Mesh * mesh) {
    Cell* c = mesh->cells;
    const Cell first = c[0];
    c[0] = c[1], c[1] = first;
    c[2].w[0] = -1, c[2].w = nullptr;
    c[3].neighbour = c + 5;
    c[4].w += 1, c[4].n = 2;
  });
  m.pull();
  EXPECT_EQ(s.cells[0].w, s.weights[1].data());
  EXPECT_EQ(s.cells[2].w, nullptr);
  EXPECT_EQ(s.weights[2][0], -1);
  EXPECT_EQ(s.cells[3].neighbour, s.cells.data() + 5);
  EXPECT_EQ(s.cells[4].w, s.weights[4].data() + 1);
  m.pull();
  m.push(ferry::same_shape);
  EXPECT_EQ(peek(device, m.translate(&s.cells[0].w)), m.translate(s.weights[1].data()));
}

DEVICE_TEST(Mirror, PullRefusesWhatAKernelLinksAgainAfterAPushDroppedIt) {
  const auto last = std::make_unique<Node>(Node{3, nullptr});
  const auto middle = std::make_unique<Node>(Node{2, last.get()});
  Node head{1, middle.get()};
  ferry::mirror m(head, {.device = device});
  head.next = nullptr;
  m.push();
  run(device, m.translate(middle.get()), [] HD(Node * node) { node->next->value = 30; });
  m.pull();
  EXPECT_EQ(last->value, 3);
  run(device, std::pair(m.get(), m.translate(middle.get())),
      [] HD(std::pair<Node*, Node*> p) { p.first->next = p.second; });
  EXPECT_FERRY_ERROR(shape_changed, "Node.next", m.pull());
  EXPECT_EQ(head.next, nullptr);
  EXPECT_EQ(last->value, 3);
}

DEVICE_TEST(Mirror, PartsMoveOnlyThemselvesAndWhatTheyLeadTo) {
  sample_mesh s(2000, 100);
  ferry::mirror m(s.mesh, {.device = device});
  const std::size_t sent = m.stats().bytes_sent;
  s.mesh.dt = s.weights[3][99] = s.weights[4][0] = s.weights[5][1] = s.weights[5][2] = -1;
  m.push(s.mesh.dt);
  EXPECT_EQ(m.stats().bytes_sent - sent, sizeof(double));
  m.push(s.cells[3].w);
  m.push(s.cells[5].w + 1, 1);
  EXPECT_LT(m.stats().bytes_sent - sent, 500U);
  m.pull(s.cells.data() + 3, 3);
  EXPECT_EQ(std::tuple(s.weights[3][99], s.weights[4][0], s.weights[5][1], s.weights[5][2]), std::tuple(-1, 4, -1, 5));
  EXPECT_LT(m.stats().bytes_received, 2000U);
  const int elsewhere = 0;
  EXPECT_FERRY_ERROR(not_mirrored, "", m.push(elsewhere));
}

DEVICE_TEST(Mirror, ACountMayComeBackBeforeItsArray) {
  sample_mesh s;
  ferry::mirror m(s.mesh, {.device = device});
  run(device, m.get(), [] HD(Mesh * mesh) { mesh->count = 2, mesh->cells[1].w[0] = 8; });
  m.pull(s.mesh.count);
  m.pull();
  EXPECT_EQ(s.weights[1][0], 8);

  s.mesh.count = 1;
  m.push(s.mesh.dt);  // which does not excuse the count
  EXPECT_FERRY_ERROR(shape_changed, "Mesh.cells", m.pull());
}

DEVICE_TEST(Mirror, TinyBuffersAndManyThreadsGiveTheSameResult) {
  const test::tiny_limits limits;
  sample_mesh s(300, 77);
  ferry::mirror m(s.mesh, {.device = device});
  run(device, m.get(), [] HD(Mesh * mesh) {
    for (int i = 0; i < mesh->count; ++i) mesh->cells[i].w[76] += mesh->cells[i].w[0];
  });
  m.pull();
  for (int i = 0; i < 300; ++i) ASSERT_EQ(s.weights[i][76], 2 * i);
}

DEVICE_TEST(Mirror, ItWorksInsideTheUsersParallelRegion) {
  const test::tiny_limits limits;
  int right = 0;
#pragma omp parallel for num_threads(3) reduction(+ : right)
  for (int task = 0; task < 6; ++task) {
    sample_mesh s(200, 50);
    ferry::mirror m(s.mesh, {.device = device});
    s.weights[199][49] = -1;
    m.pull();
    right += s.weights[199][49] == 199 ? 1 : 0;
  }
  EXPECT_EQ(right, 6);
}

TEST(Mirror, TheUsersMemoryResourceServesTheHostDevice) {
  test::counting_memory resource;
  sample_mesh s;
  {
    ferry::mirror m(s.mesh, {.device = ferry::host, .memory = &resource});
    EXPECT_EQ(resource.held, m.stats().bytes);
    resource.is_full = true;
    EXPECT_FERRY_ERROR(out_of_memory, "Mesh", m.rebuild());
    EXPECT_EQ(m.get()->cells[4].w[0], 4);
  }
  EXPECT_EQ(resource.held, 0U);
}

DEVICE_TEST(Scale, AListOfAMillionNodesMakesTheRoundTrip) {
  constexpr int count = 1'000'000;
  std::vector<Node> nodes(2 * count);  // every other one, so that each is a block of its own
  for (int i = 0; i != count; ++i) nodes[2 * i] = {i, i + 1 != count ? &nodes[2 * i + 2] : nullptr};
  ferry::mirror m(nodes[0], {.device = device});
  EXPECT_EQ(m.stats().blocks, std::size_t{count});
  EXPECT_EQ(test::peek(device, m.translate(&nodes[2 * count - 4])).next, m.translate(&nodes[2 * count - 2]));
  for (Node& node : nodes) node.value = -1;
  m.pull(ferry::same_shape);
  int in_order = 0;
  for (const Node* node = nodes.data(); node != nullptr && node->value == in_order; node = node->next) ++in_order;
  EXPECT_EQ(in_order, count);
  EXPECT_EQ(nodes[1].value, -1);
}

DEVICE_TEST(Errors, CountsAreCheckedBeforeAnythingIsRead) {
  sample_mesh s;
  s.cells[3].n = -1;
  EXPECT_FERRY_ERROR(bad_count, "Mesh.cells[3].w", ferry::mirror(s.mesh, {.device = device}));
  EXPECT_TRUE(test::message_of([&] {
                ferry::mirror(s.mesh, {.device = device});
              }).starts_with("Mesh.cells[3].w: the count is -1"));
  for (const std::size_t absurd : {std::size_t{1} << 44U, ~std::size_t{0}}) {
    EXPECT_FERRY_ERROR(bad_count, "Cell", ferry::mirror(s.cells.data(), ferry::array(absurd), {.device = device}));
  }
  EXPECT_FERRY_ERROR(bad_count, "float", ferry::mirror(s.cells[0].w, ferry::array(4).capacity(3), {.device = device}));
}

TEST(Errors, ACopyOutlivesItsOriginal) {
  static_assert(std::is_nothrow_copy_constructible_v<ferry::error>);
  ferry::error assigned(ferry::errc::cuda, "Old.path", "old", 2);
  std::optional<ferry::error> copied;
  {
    const ferry::error original(ferry::errc::bad_count, "Mesh.cells", "too many");
    copied.emplace(original);
    assigned = original;
  }
  for (const ferry::error* each : {&assigned, &*copied}) {
    EXPECT_EQ(each->code(), ferry::errc::bad_count);
    EXPECT_EQ(each->cuda_status(), 0);
    EXPECT_EQ(each->path(), "Mesh.cells");
    EXPECT_STREQ(each->what(), "Mesh.cells: too many");
  }
}

DEVICE_TEST(Errors, ALinkMustLeadIntoTheStructure) {
  sample_mesh s;
  Cell outside{};
  s.cells[2].neighbour = &outside + 1;
  EXPECT_FERRY_ERROR(dangling_link, "Mesh.cells[2].neighbour", ferry::mirror(s.mesh, {.device = device}));
  s.cells[0] = {0, reinterpret_cast<float*>(&outside + 1), nullptr};  // now it equals an empty array
  const ferry::mirror m(s.mesh, {.device = device});
  EXPECT_EQ(static_cast<void*>(m.target(s.cells[2].neighbour)), m.target(s.cells[0].w));
}

DEVICE_TEST(Errors, AWildPointerIsFoundByProbing) {
  sample_mesh s;
  s.cells[1].w = reinterpret_cast<float*>(0x100);
  EXPECT_FERRY_ERROR(bad_pointer, "Mesh.cells[1].w", ferry::mirror(s.mesh, {.device = device, .check_pointers = true}));
}

DEVICE_TEST(Errors, PullRefusesBeforeItWrites) {
  sample_mesh s;
  ferry::mirror m(s.mesh, {.device = device});
  run(device, m.get(), [] HD(Mesh * mesh) {
    mesh->dt = mesh->cells[0].w[0] = 9;
    mesh->cells[4].w = reinterpret_cast<float*>(0x100);
  });
  s.cells[1].n = 2;
  EXPECT_FERRY_ERROR(shape_changed, "Mesh.cells[1].w", m.pull());
  s.cells[1].n = 4;
  s.cells[2].neighbour = s.cells.data();
  EXPECT_FERRY_ERROR(shape_changed, "Mesh.cells[2].neighbour", m.pull());
  s.cells[2].neighbour = nullptr;
  EXPECT_FERRY_ERROR(foreign_pointer, "Mesh.cells[4].w", m.pull());
  EXPECT_EQ(s.mesh.dt, 0.5);
  EXPECT_EQ(s.weights[0][0], 0);
}

DEVICE_TEST(Errors, ALongPathIsFoldedAndKeepsBothEnds) {
  std::vector<Node> nodes(1000);
  for (int i = 0; i < 999; ++i) nodes[i].next = &nodes[i + 1];
  nodes[999].next = reinterpret_cast<Node*>(0x100);
  const auto failure = test::error_of([&] { ferry::mirror(nodes[0], {.device = device, .check_pointers = true}); });
  ASSERT_TRUE(failure);
  EXPECT_EQ(failure->path(), "Node.next.next.next.next.next...(988 more)...next.next.next.next.next.next.next");
}

TEST(Errors, AMissingDeviceNamesTheAlternative) {
  sample_mesh s;
  EXPECT_FERRY_ERROR(no_device, "", ferry::mirror(s.mesh, {.device = ferry::gpu(99)}));
  if (ferry::gpu_count() != 0) return;
  EXPECT_MESSAGE("ferry::host", ferry::mirror{s.mesh});
}

#ifdef __CUDACC__
TEST(Errors, DeviceMemoryIsNeverFollowed_gpu) {
  SKIP_WITHOUT_GPU();
  sample_mesh s;
  test::require_success(cudaMalloc(&s.cells[1].w, 64));
  for (const ferry::device device : {ferry::gpu(0), ferry::host}) {
    EXPECT_FERRY_ERROR(bad_pointer, "Mesh.cells[1].w", ferry::mirror(s.mesh, {.device = device}));
  }
  EXPECT_MESSAGE("keep()", ferry::mirror{s.mesh});
  test::require_success(cudaFree(s.cells[1].w));
}

TEST(Errors, CudaFailuresCarryTheirStatus_gpu) {
  SKIP_WITHOUT_GPU();
  struct unmapped {
    static void* allocate(ferry::stream, std::size_t, std::size_t) { return reinterpret_cast<void*>(0x1000); }
    static void deallocate(ferry::stream, void*, std::size_t, std::size_t) {}
  } resource;
  std::vector<float> values(8);
  const auto failure =
      test::error_of([&] { ferry::mirror(values.data(), ferry::array(8).out(), {.memory = &resource}); });
  ASSERT_TRUE(failure);
  EXPECT_EQ(failure->code(), ferry::errc::cuda);
  EXPECT_EQ(failure->cuda_status(), cudaErrorInvalidValue);
}
#endif

FERRY_DESCRIBE_TEMPLATE((class T), Logged<T>, (log, skip()));

/// Never called. It instantiates, with the description, what unlisted_test.cpp instantiates without it.
ferry::mirror<Logged<int>> mirror_with_description(Logged<int>& logged) { return ferry::mirror(logged); }
