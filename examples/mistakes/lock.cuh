// Count under a lock: first one that owns GPU memory and is passed by value, then ferry::mutex.
#pragma once

#include <ferry/cuda.cuh>

namespace lock {

/// The usual kind: every copy frees the same memory. It has no description.
class Lock {
 public:
  Lock() {
    ferry::check(cudaMalloc(&state_, sizeof *state_));
    ferry::check(cudaMemset(state_, 0, sizeof *state_));
  }
  ~Lock() {
    cudaFree(state_);
    ++destroyed;
  }

  __device__ void lock() {
    while (atomicCAS(state_, 0, 1) != 0) {
    }
    __threadfence();
  }
  __device__ void unlock() {
    __threadfence();
    atomicExch(state_, 0);
  }

  static inline int destroyed = 0;

 private:
  int* state_ = nullptr;
};

__global__ void count_blocks(Lock guard, int* blocks) {
  guard.lock();
  ++*blocks;
  guard.unlock();
}

inline bool run_with_own_lock() {
  int blocks = 0;
  Lock guard;
  ferry::launch({512, 1}, count_blocks, guard, ferry::inout(blocks));
  return blocks == 512 && Lock::destroyed == 0;
}

struct Tally {
  ferry::mutex guard;
  int threads = 0;
};

__global__ void count_threads(Tally* tally) {
  tally->guard.lock();
  ++tally->threads;
  tally->guard.unlock();
}

inline bool run_with_mutex() {
  Tally tally;
  ferry::launch({512, 32}, count_threads, ferry::inout(tally));
  return tally.threads == 512 * 32;
}

inline bool run() { return run_with_own_lock() && Lock::destroyed == 1 && run_with_mutex(); }

}  // namespace lock
