#include <ferry/error.hpp>

#include <utility>

namespace ferry {

const char* to_string(errc code) noexcept {
  switch (code) {
    case errc::bad_count: return "bad_count";
    case errc::bad_pointer: return "bad_pointer";
    case errc::bad_alignment: return "bad_alignment";
    case errc::dangling_link: return "dangling_link";
    case errc::missing_context: return "missing_context";
    case errc::not_mirrored: return "not_mirrored";
    case errc::shape_changed: return "shape_changed";
    case errc::foreign_pointer: return "foreign_pointer";
    case errc::host_pointer: return "host_pointer";
    case errc::unknown_type: return "unknown_type";
    case errc::unknown_function: return "unknown_function";
    case errc::bad_symbol: return "bad_symbol";
    case errc::out_of_memory: return "out_of_memory";
    case errc::no_device: return "no_device";
    case errc::capturing: return "capturing";
    case errc::overflow: return "overflow";
    case errc::type_mismatch: return "type_mismatch";
    case errc::cuda: return "cuda";
    case errc::bad_launch: return "bad_launch";
    case errc::unsupported: return "unsupported";
    case errc::mpi: return "mpi";
  }
  return "unknown";
}

error::error(errc code, std::string path, const std::string& problem, int cuda_status)
    : std::runtime_error(path.empty() ? problem : path + ": " + problem),
      code_(code),
      cuda_status_(cuda_status),
      path_(std::make_shared<const std::string>(std::move(path))) {}

error::~error() = default;

const std::string& error::path() const noexcept { return *path_; }

}  // namespace ferry
