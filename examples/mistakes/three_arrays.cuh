// Of three arrays, one is only sent, one exists only on the GPU, and one is only brought back.
#pragma once

#include <ferry/cuda.cuh>

#include <vector>

struct Job {
  int n;
  float* input;
  float* work;
  float* output;
};
// clang-format off
FERRY_DESCRIBE(Job,
               (input, array(self.n).in()),
               (work, array(self.n).scratch()),
               (output, array(self.n).out()));
// clang-format on

namespace three_arrays {

__global__ void square(Job* job) { job->work[threadIdx.x] = job->input[threadIdx.x] * job->input[threadIdx.x]; }
__global__ void reverse(Job* job) { job->output[threadIdx.x] = job->work[job->n - 1 - threadIdx.x]; }

inline bool run() {
  std::vector<float> input{1, 2, 3, 4};
  std::vector<float> output(4);
  Job job{4, input.data(), nullptr, output.data()};

  ferry::mirror m(job);
  ferry::launch({1, job.n}, square, m);
  ferry::launch({1, job.n}, reverse, m);
  m.pull(job.output);

  return output == std::vector<float>{16, 9, 4, 1} && job.work == nullptr;
}

}  // namespace three_arrays
