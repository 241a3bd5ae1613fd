// --profile: totals ferry's NVTX ranges, by standing in for the tool that NVTX would report them to.
#include "harness.hpp"

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <algorithm>
#include <cstdio>
#include <string_view>
#include <thread>
#include <vector>

namespace bench {
namespace {

using clock = std::chrono::steady_clock;

struct total {
  std::string_view name;
  std::size_t depth;
  double seconds = 0;
};

struct open_range {
  std::size_t index;
  clock::time_point start;
};

const std::thread::id main_thread = std::this_thread::get_id();
std::vector<total> totals;
std::vector<open_range> open;

int push_range(const char* name) {
  if (std::this_thread::get_id() != main_thread) return 0;
  auto found = std::ranges::find_if(totals, [&](const total& t) { return t.name == name && t.depth == open.size(); });
  if (found == totals.end()) found = totals.insert(found, {name, open.size()});
  open.push_back({static_cast<std::size_t>(found - totals.begin()), clock::now()});
  return 0;
}

int pop_range() {
  if (std::this_thread::get_id() != main_thread) return 0;
  totals[open.back().index].seconds += std::chrono::duration<double>(clock::now() - open.back().start).count();
  open.pop_back();
  return 0;
}

int attach(NvtxGetExportTableFunc_t export_table) {
  if (!options().profile) return 0;
  NvtxFunctionTable table = nullptr;
  unsigned size = 0;
  static_cast<const NvtxExportTableCallbacks*>(export_table(NVTX_ETID_CALLBACKS))
      ->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &table, &size);
  *table[NVTX_CBID_CORE_RangePushA] = reinterpret_cast<NvtxFunctionPointer>(&push_range);
  *table[NVTX_CBID_CORE_RangePop] = reinterpret_cast<NvtxFunctionPointer>(&pop_range);
  return 1;
}

}  // namespace

void start_profile() { totals.clear(); }

void print_profile(const std::string& name, std::size_t runs) {
  if (totals.empty()) return;
  std::printf("  profile of %s, mean ms:", name.c_str());
  for (const total& t : totals) {
    const std::string label = std::string(t.depth, '>') + std::string(t.name.substr(t.name.find(' ') + 1));
    std::printf(" %s %.3f;", label.c_str(), 1e3 * t.seconds / static_cast<double>(runs));
  }
  std::printf("\n");
}

}  // namespace bench

extern "C" {
NvtxInitializeInjectionNvtxFunc_t InitializeInjectionNvtx2_fnptr = &bench::attach;
}
