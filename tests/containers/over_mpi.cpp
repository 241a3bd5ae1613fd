#include <ferry/mpi.hpp>

#include "containers/every_container.hpp"

TEST(Adapters, ArriveOnEveryRank) {
  for (const int size : {0, 1, 500}) {
    const auto all = every::make(size);
    const auto received = ferry::mpi::broadcast(all.get(), 0, MPI_COMM_WORLD);
    EXPECT_EQ(every::differences(*all, *received), "");
  }
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  testing::InitGoogleTest(&argc, argv);
  const int status = RUN_ALL_TESTS();
  MPI_Finalize();
  return status;
}
