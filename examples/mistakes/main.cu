// Seven things that often go wrong in CUDA, done with ferry. docs/kernels.md lists each.
//
//   mistakes [--managed]    with --managed, the last one allocates Unified Memory
#include "device_array.cuh"
#include "device_struct.cuh"
#include "lock.cuh"
#include "plain_struct.cuh"
#include "pointer_member.cuh"
#include "three_arrays.cuh"
#include "unified_memory.cuh"

#include <cstdio>
#include <exception>
#include <string_view>

int main(int argc, char** argv) try {
  const bool managed = argc == 2 && argv[1] == std::string_view("--managed");
  if (argc > 1 && !managed) return std::fputs("usage: mistakes [--managed]\n", stderr), 2;
  if (ferry::gpu_count() == 0) return std::puts("skipped: needs a GPU"), 77;

  int failures = 0;
  const auto report = [&](const char* what, bool right) {
    std::printf("%-45s %s\n", what, right ? "ok" : "WRONG");
    failures += right ? 0 : 1;
  };
  report("1. fill a __device__ struct", device_struct::run());
  report("2. read a __device__ array", device_array::run());
  report("3. change a plain struct", plain_struct::run());
  report("4. pass a struct that holds a pointer", pointer_member::run());
  report("5. bring back one array of three", three_arrays::run());
  report("6. count under a lock", lock::run());
  report("7. mix host pointers with the GPU's own", unified_memory::run_mixed(managed));
  if (managed) report("   put the image in Unified Memory", unified_memory::run_managed_image());
  ferry::release_caches();  // or a leak checker would report the staging memory that ferry keeps
  return failures == 0 ? 0 : 1;
} catch (const std::exception& failure) {
  std::fprintf(stderr, "%s\n", failure.what());
  return 1;
}
