// A sparse matrix-vector product on CXSparse's own `cs`, checked against the library's cs_gaxpy.
#include <ferry/ferry.hpp>

#include "either_device.hpp"

#include <suitesparse/cs.h>

#include <cstdio>
#include <memory>
#include <vector>

// A `cs` is in compressed-column form if nz is -1, and is a list of nz triplets otherwise. A count may read through a
// pointer that is listed before it.
FERRY_DESCRIBE(cs, (p, array(self.nz < 0 ? self.n + 1 : self.nz)), (i, array(self.nz < 0 ? self.p[self.n] : self.nz)),
               (x, array(self.nz < 0 ? self.p[self.n] : self.nz)));

struct product {
  const cs* a;
  const double* x;
  double* y;
};

FERRY_DESCRIBE(product, (a, one()), (x, array(self.a->n)), (y, array(self.a->m).out()));

HOST_DEVICE void add_column(std::size_t column, const product* job) {
  const cs& a = *job->a;
  for (int entry = a.p[column]; entry != a.p[column + 1]; ++entry) {
#ifdef __CUDA_ARCH__
    atomicAdd(&job->y[a.i[entry]], a.x[entry] * job->x[column]);
#else
    job->y[a.i[entry]] += a.x[entry] * job->x[column];
#endif
  }
}

namespace {

using matrix = std::unique_ptr<cs, decltype(&cs_spfree)>;

/// Upwind convection and diffusion on a square grid. The values are small integers, so sums are exact in any order.
matrix grid_operator(int side) {
  const matrix triplets(cs_spalloc(side * side, side * side, 1, 1, 1), &cs_spfree);
  for (int cell = 0; cell != side * side; ++cell) {
    cs_entry(triplets.get(), cell, cell, 6);
    if (cell % side != 0) cs_entry(triplets.get(), cell, cell - 1, -3);
    if (cell % side != side - 1) cs_entry(triplets.get(), cell, cell + 1, -1);
    if (cell >= side) cs_entry(triplets.get(), cell, cell - side, -1);
    if (cell + side < side * side) cs_entry(triplets.get(), cell, cell + side, -1);
  }
  return {cs_compress(triplets.get()), &cs_spfree};
}

}  // namespace

int main() try {
  const matrix a = grid_operator(500);
  std::vector<double> x(a->n);
  for (std::size_t index = 0; index != x.size(); ++index) x[index] = static_cast<double>(index * index % 101);
  std::vector<double> expected(a->m);
  cs_gaxpy(a.get(), x.data(), expected.data());

  std::vector<double> y(a->m);
  product job{a.get(), x.data(), y.data()};
  const ferry::device device = example::best_device();
  ferry::mirror m(job, {.device = device});
  example::for_each<add_column>(device, x.size(), m.get());
  m.pull();

  std::printf("%d entries on %s: the product %s cs_gaxpy's\n", a->p[a->n], example::name_of(device).c_str(),
              y == expected ? "equals" : "DIFFERS FROM");
  return y == expected ? 0 : 1;
} catch (const std::exception& failure) {
  std::fprintf(stderr, "%s\n", failure.what());
  return 1;
}
