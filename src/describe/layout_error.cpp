#include <ferry/detail/bridge/layout_error.hpp>
#include <ferry/error.hpp>

#include <string>

namespace ferry::detail {

void refuse_layout(const char* type) {
  throw error(errc::unsupported, {},
              std::string("this standard library lays out ") + type +
                  " in a way that ferry does not know; use libstdc++ with its C++11 ABI and without debug mode, or "
                  "hold raw pointers and counts");
}

}  // namespace ferry::detail
