// Loads the library that its argument names. The two share no symbol, so each has its own ferry and its own type tags.
#include <ferry/error.hpp>

#include "hidden_plugin.hpp"

#include <dlfcn.h>

#include <chrono>
#include <thread>
#include <vector>

int main(int /*count*/, char** arguments) {
  void* const plugin = dlopen(arguments[1], RTLD_NOW);
  if (plugin == nullptr) return 1;
  const auto call = reinterpret_cast<decltype(&middle_value)>(dlsym(plugin, "middle_value"));
  const Sizes sizes{1 << 20};
  std::vector<float> values(sizes.n, 7);
  try {
    call(values.data(), {.device = ferry::host});
    return 2;
  } catch (const ferry::error& failure) {
    if (failure.code() != ferry::errc::missing_context) return 3;
  }
  if (call(values.data(), {.device = ferry::host, .context = ferry::with(sizes)}) != 7) return 4;
  dlclose(plugin);  // while its threads are still waiting for more work
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
}
