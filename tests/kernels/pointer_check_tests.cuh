// Which pointers a launch refuses, and Unified Memory. A back end that only pretends to have managed memory decides
// what the GPU can reach, so these run on any machine.
#pragma once

#include "device/device_context.hpp"
#include "device/host/host_backend.hpp"
#include "fixtures.cuh"

#include <array>
#include <cstdio>
#include <memory>
#include <span>
#include <tuple>
#include <variant>
#include <vector>

namespace reaching {

__host__ __device__ inline int twice(int value) { return 2 * value; }

struct Nest {
  Row rows[2];
  int* kept;
  FILE* log;
  int (*apply)(int);
};
struct Settings {
  bool on;
};
struct Conditional {
  int* lengths;
  int* by_flag;
  int* by_outer;
  bool on;
  int* last;
};
struct Mixed {
  int n;
  int* on_host;
  int* managed;
};
struct Flagged {
  int* target;
};
struct Shape {
  __host__ __device__ virtual int sides() const { return 0; }
};
struct Drawing {
  int layer;
  Shape shape;
};
struct Opaque;
struct Inner {
  const void* data;
};
struct Undescribed {
  int* unknown;
  Opaque* handle;
  Row row;
  Inner inner[2];
};

}  // namespace reaching

FERRY_DESCRIBE(reaching::Nest, rows, (kept, keep()), (log, skip()), (apply, function<reaching::twice>()));
FERRY_DESCRIBE(reaching::Conditional, (lengths, array(1)), (by_flag, when(self.on, one())),
               (by_outer, when(outer<reaching::Settings>().on, one())), (last, when(self.lengths[0] != 0, one())));
FERRY_DESCRIBE(reaching::Flagged, (target, tagged(0xFFFFULL << 48U, one())));
FERRY_DESCRIBE(reaching::Shape);
FERRY_DESCRIBE(reaching::Drawing, shape);
FERRY_DESCRIBE(reaching::Mixed, (on_host, array(self.n)), (managed, keep()));

namespace reaching {

template <class T>
__global__ void take(int, T) {}

alignas(256) int managed_ints[4096];
int host_ints[4];
int* const on_gpu = reinterpret_cast<int*>(0x1000);  // the CPU would crash on these two
int* const on_other_gpu = reinterpret_cast<int*>(0x2000);

class pretend_gpu final : public ferry::detail::host_backend {
  ferry::detail::memory_info classify(ferry::detail::address where) override {
    using kind = ferry::detail::memory_kind;
    if (where - test::address(managed_ints) < sizeof managed_ints) return {kind::managed, {}, true};
    if (where == test::address(on_gpu)) return {kind::device, {}, true};
    return {where == test::address(on_other_gpu) ? kind::device : kind::pageable, {}, false};
  }
};

class Reach : public testing::Test {
 protected:
  Reach() { ferry::detail::device_override = &context_; }
  ~Reach() override { ferry::detail::device_override = nullptr; }

  template <class T>
  static void pass(const T& value) {
    ferry::launch({1, 1}, take<T>, 0, value);
  }

  /// With no GPU, an argument that passes the check gets as far as the runtime.
  template <class T>
  static bool accepted(const T& value) {
    const auto failure = test::error_of([&] { pass(value); });
    return !failure || (ferry::gpu_count() == 0 && failure->cuda_status() != 0);
  }

 private:
  ferry::detail::device_context context_{std::make_unique<pretend_gpu>()};
};

TEST_F(Reach, APointerArgument) {
  EXPECT_TRUE(accepted<int*>(nullptr));
  EXPECT_TRUE(accepted<int*>(on_gpu));
  EXPECT_TRUE(accepted<int*>(managed_ints));
  EXPECT_TRUE(accepted<int*>(std::end(managed_ints)));
  EXPECT_FERRY_ERROR(host_pointer, "", pass<int*>(host_ints + 1));
  EXPECT_MESSAGE("argument 2 of the launch", pass<int*>(host_ints + 1));
  EXPECT_MESSAGE("peer access", pass(on_other_gpu));
}

TEST_F(Reach, TheMembersOfADescribedArgument) {
  const Nest sound{{{1, on_gpu}, {0, nullptr}}, managed_ints, stdout, nullptr};
  EXPECT_TRUE(accepted(sound));
  Nest nest = sound;
  nest.rows[1].v = host_ints + 1;
  EXPECT_FERRY_ERROR(host_pointer, "reaching::Nest.rows[1].v", pass(nest));
  EXPECT_MESSAGE("argument 2 of the launch", pass(nest));
  nest = sound;
  nest.kept = host_ints + 1;
  EXPECT_FERRY_ERROR(host_pointer, "reaching::Nest.kept", pass(nest));
  nest = sound;
  nest.apply = twice;
  EXPECT_FERRY_ERROR(host_pointer, "reaching::Nest.apply", pass(nest));
}

TEST_F(Reach, TheMembersOfAnUndescribedAggregateButForHandles) {
  const Undescribed sound{on_gpu, reinterpret_cast<Opaque*>(host_ints + 1), {1, on_gpu}, {{nullptr}, {managed_ints}}};
  EXPECT_TRUE(accepted(sound));
  Undescribed wrong = sound;
  wrong.unknown = host_ints + 1;
  EXPECT_FERRY_ERROR(host_pointer, "reaching::Undescribed.unknown", pass(wrong));
  wrong = sound;
  wrong.row.v = host_ints + 1;
  EXPECT_FERRY_ERROR(host_pointer, "reaching::Undescribed.row.v", pass(wrong));
  wrong = sound;
  wrong.inner[1].data = host_ints + 1;
  EXPECT_FERRY_ERROR(host_pointer, "reaching::Undescribed.inner[1].data", pass(wrong));
}

TEST_F(Reach, APointerWithACountOfZero) {
  Row empty{0, host_ints + 1};
  const Row there = ferry::mirror(empty).value();
  EXPECT_NE(there.v, nullptr);
  EXPECT_TRUE(accepted(there));
}

TEST_F(Reach, APointerWithFlagsInItsHighestBits) {
  const auto with_flag = [](int* target, unsigned bit) {
    return reinterpret_cast<int*>(test::address(target) | std::uintptr_t{1} << bit);
  };
  for (unsigned bit = 48; bit != 64; ++bit) {
    EXPECT_FERRY_ERROR(host_pointer, "reaching::Flagged.target", pass(Flagged{with_flag(host_ints + 1, bit)}));
    EXPECT_TRUE(accepted(Flagged{with_flag(managed_ints, bit)})) << bit;
    EXPECT_TRUE(accepted(Flagged{with_flag(nullptr, bit)})) << bit;
  }
  EXPECT_FERRY_ERROR(host_pointer, "", pass(with_flag(host_ints + 1, 63)));
  EXPECT_FERRY_ERROR(host_pointer, "reaching::Inner.data", pass(Inner{with_flag(host_ints + 1, 57)}));
  EXPECT_TRUE(accepted(with_flag(managed_ints, 63)));
  EXPECT_TRUE(accepted(reinterpret_cast<int*>(~std::uintptr_t{0})));
}

TEST_F(Reach, TheHostsVtablePointer) {
  EXPECT_FERRY_ERROR(host_pointer, "reaching::Shape", pass(Shape{}));
  EXPECT_FERRY_ERROR(host_pointer, "reaching::Drawing.shape", pass(Drawing{}));
  EXPECT_MESSAGE("vtable", pass(Drawing{}));
}

TEST_F(Reach, StandardTypes) {
  EXPECT_TRUE(accepted(std::span<int>(managed_ints)));
  EXPECT_MESSAGE("cannot reach", pass(std::span<int>(host_ints + 1, 2)));
  EXPECT_MESSAGE(">[1]: argument 2", pass(std::array<int*, 2>{on_gpu, host_ints + 1}));
}

TEST_F(Reach, ElementsOfSeveralTypes) {
  using Tuple = std::tuple<int, Opaque*, std::span<int>, Inner>;
  auto* const handle = reinterpret_cast<Opaque*>(host_ints + 1);
  EXPECT_TRUE(accepted(Tuple{1, handle, managed_ints, {on_gpu}}));
  EXPECT_FERRY_CODE(host_pointer, pass(Tuple{1, handle, managed_ints, {host_ints + 1}}));
  EXPECT_FERRY_CODE(host_pointer, pass(std::pair{host_ints + 1, 1}));
  using Variant = std::variant<std::uintptr_t, int*>;
  EXPECT_TRUE(accepted(Variant(test::address(host_ints + 1))));
  EXPECT_FERRY_CODE(host_pointer, pass(Variant(host_ints + 1)));
}

TEST_F(Reach, ContainersThatTakeNoElementRule) {
  const auto check = [](const auto& value) { ferry::detail::require_reachable_in(&value, 1, {}); };
  EXPECT_FERRY_CODE(host_pointer, check(std::vector<bool>(3)));
  EXPECT_FERRY_CODE(host_pointer, check(std::make_unique<int[]>(3)));
  EXPECT_FERRY_CODE(host_pointer, check(std::make_shared<Shape>()));
}

TEST_F(Reach, AConditionIsAskedOnlyAboutASuspectPointer) {
  int* const stray = host_ints + 1;
  EXPECT_TRUE(accepted(Conditional{on_gpu, stray, nullptr, false, on_gpu}));
  EXPECT_FERRY_ERROR(host_pointer, "reaching::Conditional.by_flag",
                     pass(Conditional{on_gpu, stray, nullptr, true, on_gpu}));
  managed_ints[0] = 1;
  EXPECT_FERRY_ERROR(host_pointer, "reaching::Conditional.last",
                     pass(Conditional{managed_ints, nullptr, stray, true, stray}));
}

TEST_F(Reach, AKeptManagedPointerTravelsBesideHostOnes) {
  int values[2] = {1, 2};
  managed_ints[0] = 10;
  Mixed mixed{2, values, managed_ints};
  ferry::mirror m(mixed);
  EXPECT_EQ(m.get()->managed, managed_ints);
  EXPECT_NE(m.get()->on_host, values);
  m.get()->on_host[1] += *m.get()->managed++;
  m.pull();
  EXPECT_EQ(values[1], 12);
  EXPECT_EQ(mixed.managed, managed_ints + 1);
}

TEST_F(Reach, AManagedResourceHoldsTheImage) {
  struct {
    int live = 0;
    void* allocate(ferry::stream, std::size_t, std::size_t) { return ++live, managed_ints; }
    void deallocate(ferry::stream, void*, std::size_t, std::size_t) { --live; }
  } resource;
  int values[2] = {1, 2};
  Row row{2, values};
  {
    ferry::mirror m(row, {.memory = &resource});
    EXPECT_LT(test::address(m.get()->v) - test::address(managed_ints), sizeof managed_ints);
    EXPECT_TRUE(accepted(m.get()->v));
    EXPECT_TRUE(accepted(m.value()));
    m.get()->v[0] = 5;
    m.pull();
  }
  EXPECT_EQ(values[0], 5);
  EXPECT_EQ(resource.live, 0);
}

}  // namespace reaching
