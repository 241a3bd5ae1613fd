#pragma once

#include <vector>

/// mirror_test.cu describes it, and unlisted_test.cpp makes the mistake of using it without that description.
template <class T>
struct Logged {
  std::vector<T> log;
};
