// Broadcasts 100,000 rows of 4 KiB on average, and compares that with a bare MPI_Bcast of as many bytes into fresh
// memory. It exits with 1 if ferry takes more than twice as long.
//
//   mpirun -n 4 ferry_bench_mpi
#include <ferry/mpi.hpp>

#include <algorithm>
#include <cstdio>
#include <memory>
#include <random>
#include <vector>

struct Table {
  std::vector<std::vector<float>> rows;
};
FERRY_DESCRIBE(Table, rows);

namespace {

constexpr std::size_t row_count = 100'000;
constexpr int repetitions = 5;
constexpr double target = 2;

/// Until the slowest rank has its copy. Freeing the copy is not counted.
template <class Receive, class Check>
double milliseconds(const Receive& receive, const Check& is_right) {
  MPI_Barrier(MPI_COMM_WORLD);
  const double start = MPI_Wtime();
  const auto copy = receive();
  double elapsed = MPI_Wtime() - start;
  MPI_Allreduce(MPI_IN_PLACE, &elapsed, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  if (!is_right(copy)) {
    std::fputs("a copy is wrong\n", stderr);
    MPI_Abort(MPI_COMM_WORLD, 2);
  }
  return 1000 * elapsed;
}

double median(std::vector<double> times) {
  std::ranges::sort(times);
  return times[times.size() / 2];
}

int compare(int rank, int ranks) {
  std::mt19937 random(1);  // NOLINT(cert-msc51-cpp): every rank must draw the same lengths
  std::vector<std::size_t> lengths(row_count);
  std::size_t floats = 0;
  for (std::size_t& length : lengths) floats += length = 1 + random() % 2047;
  Table table;
  for (std::size_t row = 0; rank == 0 && row != row_count; ++row) {
    table.rows.emplace_back(lengths[row], static_cast<float>(row));
  }
  std::vector<float> flat(rank == 0 ? floats : 0, 1);

  const auto with_ferry = [&] { return ferry::mpi::broadcast<Table>(rank == 0 ? &table : nullptr, 0, MPI_COMM_WORLD); };
  const auto has_every_row = [&](const ferry::clone<Table>& copy) {
    for (std::size_t row = 0; row != row_count; ++row) {
      if (copy->rows[row].size() != lengths[row] || copy->rows[row].back() != static_cast<float>(row)) return false;
    }
    return true;
  };
  const auto bare = [&] {
    std::unique_ptr<float[]> fresh(rank == 0 ? nullptr : new float[floats]);
    MPI_Bcast(rank == 0 ? flat.data() : fresh.get(), static_cast<int>(floats), MPI_FLOAT, 0, MPI_COMM_WORLD);
    return fresh;
  };
  const auto has_the_end = [&](const std::unique_ptr<float[]>& copy) { return rank == 0 || copy[floats - 1] == 1; };

  std::vector<double> ours;
  std::vector<double> theirs;
  for (int repetition = 0; repetition != repetitions; ++repetition) {
    ours.push_back(milliseconds(with_ferry, has_every_row));
    theirs.push_back(milliseconds(bare, has_the_end));
  }
  const double ratio = median(ours) / median(theirs);
  if (rank == 0) {
    std::printf("%zu rows, %zu MB, %d ranks: ferry %.1f ms, MPI_Bcast %.1f ms, ratio %.2f (target: at most %.0f)\n",
                row_count, floats * sizeof(float) / 1'000'000, ranks, median(ours), median(theirs), ratio, target);
  }
  return ratio <= target ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {
  int threading = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (ranks < 2) std::fputs("a broadcast needs two ranks; run this with mpirun -n 2 or more\n", stderr);
  const int status = ranks < 2 ? 2 : compare(rank, ranks);
  MPI_Finalize();
  return status;
}
