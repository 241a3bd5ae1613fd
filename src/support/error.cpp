#include <ferry/error.hpp>

#include <atomic>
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

struct error::shared_path {
  const std::string text;
  std::atomic<std::size_t> owners{1};
};

error::error(errc code, std::string path, const std::string& problem, int cuda_status)
    : std::runtime_error(path.empty() ? problem : path + ": " + problem),
      code_(code),
      cuda_status_(cuda_status),
      path_(new shared_path{std::move(path)}) {}

error::error(const error& other) noexcept
    : std::runtime_error(other), code_(other.code_), cuda_status_(other.cuda_status_), path_(other.path_) {
  ++path_->owners;
}

error& error::operator=(const error& other) noexcept {
  error copy(other);
  std::runtime_error::operator=(copy);
  code_ = copy.code_;
  cuda_status_ = copy.cuda_status_;
  std::swap(path_, copy.path_);
  return *this;
}

error::~error() {
  if (--path_->owners == 0) delete path_;
}

const std::string& error::path() const noexcept { return path_->text; }

}  // namespace ferry
