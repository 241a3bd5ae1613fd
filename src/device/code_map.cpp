#include "device/code_map.hpp"

#include <ferry/error.hpp>

#include "support/text.hpp"

#include <algorithm>
#include <string>
#include <string_view>

namespace ferry::detail {
namespace {

constexpr std::size_t slot_size = sizeof(address);

template <class T>
const T* load_shared(const T* const& shared) noexcept {
  return __atomic_load_n(&shared, __ATOMIC_ACQUIRE);
}

const address* words_at(address where) noexcept { return reinterpret_cast<const address*>(where); }

error missing_code(const code_table& table, const std::string& problem) {
  return {table.functions != nullptr ? errc::unknown_function : errc::unknown_type, {}, problem};
}

std::string subject(const code_table& table) {
  return table.functions != nullptr ? "these functions" : "the class " + tidy_type_name(table.name);
}

/// Without -rdc a function's address is its number in one module, and means another function in the next. A kernel of
/// any file that saw the description may be given the image, so only numbers that all of them share will do.
void require_agreement(const code_table& table, const device_half* halves,
                       const std::vector<std::vector<address>>& addresses) {
  const device_half* other = halves;
  for (const std::vector<address>& each : addresses) {
    if (each != addresses.front()) {
      throw missing_code(table, std::string(other->file) + " and " + halves->file + " each have device code for " +
                                    subject(table) +
                                    ", at different addresses; link them with -rdc=true (CUDA_SEPARABLE_COMPILATION), "
                                    "or include the description only in the .cu file that makes the calls");
    }
    other = other->next;
  }
}

/// The names that the vtable of that class may have in a module. With -rdc, nvcc prefixes one that is private to its
/// file with that file's mark, which is also the name of the file's unnamed namespace.
std::vector<std::string> vtable_names(const std::type_info& type) {
  const std::string name = std::string("_ZTV") + type.name();
  constexpr std::string_view unnamed = "_GLOBAL__N_";
  const std::size_t at = name.find(unnamed);
  if (at == std::string::npos) return {name};
  std::vector<std::string> names{name};
  // The namespace's length precedes it, and may itself follow a name that ends in digits.
  for (const std::size_t digits : {2, 3}) {
    const std::string length = name.substr(at - digits, digits);
    if (length.find_first_not_of("0123456789") != std::string::npos || std::stoul(length) < unnamed.size()) continue;
    const std::string mark = name.substr(at + unnamed.size(), std::stoul(length) - unnamed.size());
    names.push_back("__nv_static_" + std::to_string(mark.size()) + "_" + mark + "_" + name);
  }
  return names;
}

/// Whether the device's vtable matches the host's, if that starts `prefix` words before the first pointer's target.
/// The offsets in the two are equal, and the device has null where the host has the type_info.
__attribute__((no_sanitize("address"))) bool lines_up(const std::vector<address>& device, const vtable_facts& host,
                                                      std::size_t prefix) {
  const address primary = host.pointers.front().value;
  for (const vtable_facts::pointer& each : host.pointers) {
    const std::size_t target = prefix + (each.value - primary) / slot_size;
    if (target > device.size() || device[target - 1] != 0 || device[target - 2] != -each.offset) return false;
  }
  for (std::size_t before = 3; before <= prefix; ++before) {
    if (device[prefix - before] != *(words_at(primary) - before)) return false;
  }
  return true;
}

}  // namespace

device_half::device_half(code_table& table, const char* source_file, device_code (*locator)()) noexcept
    : file(source_file), locate(locator), next(load_shared(table.halves)) {
  while (!std::atomic_ref(table.halves).compare_exchange_weak(next, this)) {
  }
}

std::optional<address> code_map::translation::to_host(address value) const {
  const auto found = std::ranges::find(on_device, value);
  if (found == on_device.end()) return std::nullopt;
  return on_host[static_cast<std::size_t>(found - on_device.begin())];
}

address code_map::to_device(const code_table& table, address on_host) {
  if (device_.runs_host_code() || on_host == 0) return on_host;
  const translation& known = resolve(table);
  auto found = std::ranges::find(known.on_host, on_host);
  if (found == known.on_host.end() && table.functions == nullptr) {
    // Each shared library may have a copy of a vtable. The distance to the complete object tells which pointer it is.
    found = std::ranges::find(known.on_host, words_at(on_host)[-2], [](address each) { return words_at(each)[-2]; });
  }
  if (found == known.on_host.end()) {
    throw missing_code(table,
                       address_text(on_host) + " is not an address of " + subject(table) + "; was it overwritten?");
  }
  return known.on_device[static_cast<std::size_t>(found - known.on_host.begin())];
}

std::optional<address> code_map::to_host(const code_table& table, address on_device) {
  if (on_device == 0) return 0;
  if (device_.runs_host_code()) {
    if (table.functions != nullptr && std::ranges::count(table.functions(), on_device) == 0) return std::nullopt;
    return on_device;
  }
  if (table.functions == nullptr && load_shared(table.vtable) == nullptr) return std::nullopt;
  return resolve(table).to_host(on_device);
}

std::optional<address> code_map::known_vtable_to_host(address on_device) {
  for (const translation* known = newest_.load(); known != nullptr; known = known->older.get()) {
    if (known->table->functions != nullptr) continue;
    if (const std::optional<address> found = known->to_host(on_device)) return found;
  }
  return std::nullopt;
}

const code_map::translation& code_map::resolve(const code_table& table) {
  const device_half* const halves = load_shared(table.halves);
  const auto find = [&] {
    const translation* known = newest_.load();
    while (known != nullptr && (known->table != &table || known->halves != halves)) known = known->older.get();
    return known;
  };
  if (const translation* known = find()) return *known;
  const std::lock_guard lock(mutex_);
  if (const translation* known = find()) return *known;

  if (halves == nullptr) {
    throw missing_code(table, "no device code was compiled for " + subject(table) +
                                  ", because no .cu file saw the description; include it in the .cu file that makes "
                                  "the calls");
  }
  auto made = std::make_unique<translation>(translation{&table, halves, {}, {}, nullptr});
  table.functions != nullptr ? locate_functions(*made) : locate_vtable(*made);
  made->older = std::move(known_);
  known_ = std::move(made);
  newest_ = known_.get();
  return *known_;
}

void code_map::locate_functions(translation& made) {
  const std::span<const address> listed = made.table->functions();
  std::vector<std::vector<address>> copies;
  for (const device_code& code : locate_halves(made)) {
    copies.push_back(read({address_of(code.functions), address_of(code.functions) + listed.size_bytes()}));
  }
  require_agreement(*made.table, made.halves, copies);
  made.on_host.assign(listed.begin(), listed.end());
  made.on_device = copies.front();
}

void code_map::locate_vtable(translation& made) {
  const code_table& table = *made.table;
  const std::vector<device_code> modules = locate_halves(made);
  const auto find_in_all = [&](const std::type_info& type) {
    std::vector<range> found;
    for (const device_code& code : modules) {
      for (const std::string& name : vtable_names(type)) {
        const range vtable = device_.find_variable(code.kernel, name);
        if (!vtable.empty()) found.push_back(vtable);
      }
    }
    return found.size() == modules.size() ? found : std::vector<range>{};
  };
  // The class's own comes first, since it is the one in objects that a kernel constructs.
  std::vector<range> vtables = find_in_all(table.type());
  if (vtables.empty()) vtables = find_in_all(*modules.front().twin);
  if (vtables.empty()) {
    throw missing_code(table, "nvcc emitted no vtable for " + subject(table) +
                                  "; if it is final, remove that or give it a noexcept move constructor that is "
                                  "defaulted or __host__ __device__, and give each virtual base such a constructor");
  }

  std::vector<std::vector<address>> copies;
  for (const range vtable : vtables) copies.push_back(read(vtable));
  require_agreement(table, made.halves, copies);

  const vtable_facts& host = *load_shared(table.vtable);
  std::size_t prefix = host.least_prefix;
  while (!lines_up(copies.front(), host, prefix)) {
    if (++prefix > copies.front().size() || host.pointers.size() == 1) {
      throw missing_code(table, "the vtable of " + subject(table) +
                                    " is laid out differently on the GPU; declare the same bases and virtual functions "
                                    "with and without __CUDA_ARCH__");
    }
  }
  for (const vtable_facts::pointer& each : host.pointers) {
    made.on_host.push_back(each.value);
    made.on_device.push_back(vtables.front().begin + prefix * slot_size + (each.value - host.pointers.front().value));
  }
}

std::vector<device_code> code_map::locate_halves(const translation& made) {
  std::vector<device_code> found;
  for (const device_half* half = made.halves; half != nullptr; half = half->next) {
    device_.with_device([&] { found.push_back(half->locate()); });
    if (found.back().status == 0) continue;
    throw error(errc::cuda, {},
                std::string("loading the device code of ") + half->file + " gave " + found.back().status_name +
                    "; was that file compiled for this GPU's architecture?",
                found.back().status);
  }
  return found;
}

/// On a stream of its own, so that it waits for no kernel.
std::vector<address> code_map::read(range words) {
  std::vector<address> values(words.size() / slot_size);
  if (reading_ == nullptr) reading_ = device_.create_stream();
  device_.copy(reading_, values.data(), bytes_at(words.begin), words.size());
  device_.wait(reading_);
  return values;
}

}  // namespace ferry::detail
