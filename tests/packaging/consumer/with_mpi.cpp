// Only compiled and linked, to show that the mpi component brings all that it needs.
#include <ferry/mpi.hpp>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const int sent = 7;
  const int received = *ferry::mpi::broadcast<int>(&sent, 0, MPI_COMM_WORLD);
  MPI_Finalize();
  return received == sent ? 0 : 1;
}
