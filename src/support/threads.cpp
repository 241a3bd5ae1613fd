#include "support/threads.hpp"

#include "support/bytes.hpp"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <csignal>

namespace ferry::detail {
namespace {

/// Under a cap on address space, threads leave this much for the work that they are for.
constexpr std::size_t room_for_work = 64 * mib;

/// glibc may reserve this much for each thread that calls `malloc`, at any time.
constexpr std::size_t malloc_arena = 64 * mib;

/// It stops at the usual number of workers, since the threads of mirrors come and go.
constexpr std::size_t most_threads_counted = 16;

void keep_code_loaded() noexcept {
  static std::atomic<bool> kept{false};
  if (kept.exchange(true)) return;
  Dl_info symbol{};
  link_map* module = nullptr;
  if (dladdr1(&kept, &symbol, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP) != 0) {
    dlopen(module->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
  }
}

/// A fault in a user's rule must still reach the program's handler, which a blocked one would not.
sigset_t all_signals_but_faults() noexcept {
  sigset_t signals;
  sigfillset(&signals);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS}) sigdelset(&signals, fault);
  return signals;
}

}  // namespace

std::optional<pthread_t> start_thread(void* (*body)(void*), void* argument, const cpu_set_t& cores) noexcept {
  keep_code_loaded();
  static std::atomic<std::size_t> threads_started{0};
  const std::size_t spare_address_space =
      room_for_work + std::min(threads_started + 1, most_threads_counted) * malloc_arena;
  void* const spare = mmap(nullptr, spare_address_space, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (spare == MAP_FAILED) return std::nullopt;
  const sigset_t blocked = all_signals_but_faults();
  sigset_t callers;
  pthread_sigmask(SIG_BLOCK, &blocked, &callers);  // a thread inherits its creator's mask
  pthread_t thread{};
  const bool started = pthread_create(&thread, nullptr, body, argument) == 0;
  pthread_sigmask(SIG_SETMASK, &callers, nullptr);
  munmap(spare, spare_address_space);
  if (!started) return std::nullopt;
  ++threads_started;
  pthread_setaffinity_np(thread, sizeof cores, &cores);
  pthread_setname_np(thread, "ferry");
  return thread;
}

}  // namespace ferry::detail
