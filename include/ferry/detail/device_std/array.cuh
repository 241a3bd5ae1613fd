// The library marks `array::rbegin` and `rend` [[gnu::const]]. nvcc takes that to mean that they do not even write the
// iterator that they return, and deletes the code that uses it. So <array> is compiled with an idle attribute instead.
#pragma once
#pragma GCC system_header

#pragma push_macro("__const__")
#define __const__ __unused__
#include <array>
#pragma pop_macro("__const__")
