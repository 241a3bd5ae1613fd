#include <cstdio>
#include <exception>

namespace legacy {
bool has_gpu();
void check_without_gpu();
void write_symbols(int value);
void check(int written, int written_last);
}  // namespace legacy

namespace per_thread {
void check_without_gpu();
void write_symbols(int value);
void check(int written, int written_last);
}  // namespace per_thread

int main() try {
  legacy::check_without_gpu();
  per_thread::check_without_gpu();
  if (!legacy::has_gpu()) return std::puts("skipped: needs a GPU"), 77;
  legacy::write_symbols(1);
  per_thread::write_symbols(2);
  legacy::check(1, 2);
  per_thread::check(2, 2);
  std::puts("ok");
} catch (const std::exception& failure) {
  std::fprintf(stderr, "%s\n", failure.what());
  return 1;
}
