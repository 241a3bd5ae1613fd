// Host code and other libraries, which nvcc's device pass parses with ferry's changes to the standard library. This
// must compile with no warning, and that pass must still instantiate each kernel that the host launches.
#include <thrust/device_vector.h>

#include <algorithm>
#include <cub/block/block_reduce.cuh>
#include <map>
#include <memory>
#include <memory_resource>
#include <numeric>
#include <ranges>
#include <string>
#include <variant>
#include <vector>

static_assert(std::string_view("abc") < "abd" && std::wstring_view(L"abc").find(L'c') == 2 && std::lcm(4, 6) == 12);
static_assert(std::visit([](auto a, auto b) { return int(a + b); }, std::variant<int, char>(1),
                         std::variant<long, int>(2)) == 3);
static_assert([] {
  std::vector<int> numbers{3, 1};
  numbers.push_back(2);
  std::sort(numbers.begin(), numbers.end());
  return numbers[1];
}() == 2);

struct Incomplete;
struct Handle {
  Handle();
  ~Handle();
  std::unique_ptr<Incomplete> state;
};
Handle handle;

class MadeOnlyByFriend {
  explicit MadeOnlyByFriend(int) {}
  friend std::unique_ptr<MadeOnlyByFriend> std::make_unique<MadeOnlyByFriend>(int&&);
};

struct OwnSwap {
  OwnSwap();
};
template <>
void std::swap(OwnSwap&, OwnSwap&) noexcept {}

template <class T>
__global__ void launched_by_destructor(T* sum) {
  using Reduce = cub::BlockReduce<T, 32>;
  __shared__ typename Reduce::TempStorage storage;
  *sum = Reduce(storage).Sum(*sum);
  delete new T;
}

template <class T>
struct Buffer {
  ~Buffer() { launched_by_destructor<T><<<1, 32>>>(nullptr); }
};

template <class T>
void use() {
  std::pmr::vector<T> elements(3);
  std::sort(elements.begin(), elements.end());
  std::stable_sort(elements.begin(), elements.end());
  std::swap(elements[0], elements[1]);
  elements.clear();
}

void host_code(std::map<int, std::string>& names, std::unique_ptr<Buffer<float>>& buffer) {
  use<std::string>();
  use<std::map<int, int>>();
  for (std::string& name : names | std::views::values) name.replace(0, 1, name);
  if (std::empty(names) || std::size(names) > 1) buffer.reset();
  std::make_unique<MadeOnlyByFriend>(1).reset();
  thrust::device_vector<int>(3).clear();
}
