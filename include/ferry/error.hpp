#pragma once

#include <stdexcept>
#include <string>

namespace ferry {

/// What went wrong. docs/errors.md gives the cause and the cure of each.
enum class errc {
  bad_count = 1,
  bad_pointer,
  bad_alignment,
  dangling_link,
  missing_context,
  not_mirrored,
  shape_changed,
  foreign_pointer,
  host_pointer,
  unknown_type,
  unknown_function,
  bad_symbol,
  out_of_memory,
  no_device,
  capturing,
  type_mismatch,
  cuda,
  bad_launch,
  unsupported,
  mpi,
  overflow,
};

/// The enumerator's name, such as "bad_count".
const char* to_string(errc code) noexcept;

/// The one exception type that ferry throws. `what()` is the path, if there is one, then the problem and its cure.
class [[gnu::visibility("default")]] error : public std::runtime_error {
 public:
  error(errc code, std::string path, const std::string& problem, int cuda_status = 0);
  // It has no move, which would leave an error without a path.
  error(const error& other) noexcept;
  error& operator=(const error& other) noexcept;
  ~error() override;

  [[nodiscard]] errc code() const noexcept { return code_; }

  /// Where in the structure, such as `Mesh.cells[3].w`. Empty when the error concerns no member.
  [[nodiscard]] const std::string& path() const noexcept;

  /// The `cudaError_t` behind the error, or 0.
  [[nodiscard]] int cuda_status() const noexcept { return cuda_status_; }

 private:
  struct shared_path;

  errc code_;
  int cuda_status_;
  // Behind a pointer, so that copying cannot throw, and the layout is the same under either of libstdc++'s string ABIs.
  // A `shared_ptr` would add its header's compile time to every file.
  shared_path* path_;
};

}  // namespace ferry
