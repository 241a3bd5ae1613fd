// Compiles as CUDA and as C++. It uses the GPU if it can, and else the host device.
#include <ferry/ferry.hpp>

#include <cstdio>
#include <vector>

struct Row {
  int n;
  int* values;
};
struct Table {
  std::vector<Row> rows;
  Row* last;
};

FERRY_DESCRIBE(Row, (values, array(self.n)));
FERRY_DESCRIBE(Table, rows, (last, link()));

constexpr void mark(Table& table) {
  table.last->values[1] = std::next(table.rows.begin(), table.last->n - 2)->values[0] + 10;
}

#ifdef __CUDACC__
__global__ void mark_kernel(Table* table) { mark(*table); }
#endif

int main() {
  int first[] = {7};
  int second[] = {1, 2};
  Table table{{{1, first}, {2, second}}, nullptr};
  table.last = &table.rows.back();

#ifdef __CUDACC__
  ferry::mirror m(table, {.device = ferry::gpu_count() > 0 ? ferry::gpu(0) : ferry::host});
  if (!m.device().is_host()) mark_kernel<<<1, 1>>>(m.get());
#else
  ferry::mirror m(table, {.device = ferry::host});
#endif
  if (m.device().is_host()) mark(*m.get());
  const int before = second[1];
  m.pull();
  std::printf("%d became %d on the %s\n", before, second[1], m.device().is_host() ? "host device" : "GPU");
  return before == 2 && second[1] == 17 ? 0 : 1;
}
