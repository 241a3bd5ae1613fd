// The types of two builds of one program. ferry leaves unnamed namespaces out of names, so `earlier::Cell` and
// `::model::Cell` have the same name.
#pragma once

#include <ferry/ferry.hpp>

#include <memory>
#include <optional>
#include <vector>

#define TYPES_OF_BOTH_BUILDS                \
  struct ByVector {                         \
    std::vector<std::optional<Cell>> cells; \
  };                                        \
  struct ByTable {                          \
    int n;                                  \
    Cell** rows;                            \
  };                                        \
  struct ByCast {                           \
    int n;                                  \
    void* data;                             \
  };                                        \
  struct ByCustom {                         \
    int n;                                  \
    union {                                 \
      Cell* cells;                          \
      long number;                          \
    } value;                                \
  };                                        \
  struct ByBase : ByTable {};               \
  struct ByCycle;                           \
  struct Link {                             \
    ByCycle* back;                          \
    Cell cells[2];                          \
  };                                        \
  struct ByCycle {                          \
    Link* next;                             \
  };                                        \
  struct Shape {                            \
    virtual ~Shape() = default;             \
  };                                        \
  struct Grid : Shape {                     \
    std::vector<Cell> cells;                \
  };                                        \
  struct ByDerived {                        \
    std::unique_ptr<Shape> shape;           \
  };                                        \
  struct Reruled {                          \
    int* p;                                 \
  };                                        \
  struct Unaffected {                       \
    Cell* skipped;                          \
    std::unique_ptr<Cell> cache;            \
    std::vector<Cell*> handles;             \
    Unaffected* next;                       \
  }

namespace {
namespace model {
struct Cell {
  float density;
  int kind;
};
struct Reordered {
  int *a, *b;
};
TYPES_OF_BOTH_BUILDS;
}  // namespace model
namespace earlier = model;
}  // namespace

namespace model {
struct Cell {
  int kind;
  float density;
};
struct Reordered {
  int *b, *a;
};
TYPES_OF_BOTH_BUILDS;
}  // namespace model

#define DESCRIBE_BUILD(build)                                                                        \
  FERRY_DESCRIBE(build::ByVector, cells);                                                            \
  FERRY_DESCRIBE(build::ByTable, (rows, array(self.n, [](std::size_t row) { return array(row); }))); \
  FERRY_DESCRIBE(build::ByCast, (data, when(self.n != 0, as<build::Cell>(one()), skip())));          \
  FERRY_DESCRIBE(build::ByCustom, (value, custom([&](auto follow, auto& value) {                     \
                                     if (self.n != 0) follow(value.cells, array(self.n));            \
                                   })));                                                             \
  FERRY_DESCRIBE(build::ByBase, FERRY_BASE(build::ByTable));                                         \
  FERRY_DESCRIBE(build::Link, (back, one()));                                                        \
  FERRY_DESCRIBE(build::ByCycle, (next, one()));                                                     \
  FERRY_DESCRIBE(build::Shape);                                                                      \
  FERRY_DESCRIBE(build::Grid, cells);                                                                \
  FERRY_DERIVED(build::Shape, build::Grid);                                                          \
  FERRY_DESCRIBE(build::ByDerived, shape);                                                           \
  FERRY_DESCRIBE(build::Reordered, (a, one()), (b, one()));                                          \
  FERRY_DESCRIBE(build::Unaffected, (skipped, skip()), (cache, skip()), (handles, each(keep())), (next, one()))

DESCRIBE_BUILD(earlier);
DESCRIBE_BUILD(::model);
FERRY_DESCRIBE(earlier::Reruled, (p, keep()));
FERRY_DESCRIBE(::model::Reruled, (p, one()));
