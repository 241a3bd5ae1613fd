// Fill a __device__ struct from the host, and read it in a kernel.
#pragma once

#include <ferry/cuda.cuh>

#include <string_view>

namespace device_struct {

struct Label {
  char text[5];
};
__device__ Label label;

__global__ void shout(Label* loud) {
  const char letter = label.text[threadIdx.x];
  loud->text[threadIdx.x] = static_cast<char>(letter - 'a' + 'A');
}

inline bool run() {
  ferry::symbol<label>.write({"abcd"});

  Label loud{};
  ferry::launch({1, 4}, shout, ferry::inout(loud));
  return std::string_view(loud.text) == "ABCD";
}

}  // namespace device_struct
