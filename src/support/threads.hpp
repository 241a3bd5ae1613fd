// Starts ferry's own threads, so that they disturb the program as little as they can.
#pragma once

#include <pthread.h>
#include <sched.h>

#include <optional>

namespace ferry::detail {

/// Runs `body(argument)` on a new, joinable thread, which stays on `cores` unless that set is empty. The thread takes
/// none of the program's signals, and `dlclose` no longer unmaps ferry's code. Empty if the system has no thread or no
/// address space to spare.
std::optional<pthread_t> start_thread(void* (*body)(void*), void* argument, const cpu_set_t& cores) noexcept;

}  // namespace ferry::detail
