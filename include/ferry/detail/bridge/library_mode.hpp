// libstdc++ lays out its containers differently in debug mode, and its string differently under the old ABI. A type
// that carries one of those between a program and the compiled library has a tag in these modes. The tag is part of the
// linker's name for each function that takes or returns the type, so a mismatch fails to link, and the message says
// why.
#pragma once

#include <version>

#ifdef _GLIBCXX_DEBUG
#define FERRY_DETAIL_HOLDS_CONTAINERS [[gnu::abi_tag("needs_ferry_built_with_GLIBCXX_DEBUG")]]
#else
#define FERRY_DETAIL_HOLDS_CONTAINERS
#endif

#if defined(_GLIBCXX_USE_CXX11_ABI) && !_GLIBCXX_USE_CXX11_ABI
#define FERRY_DETAIL_HOLDS_STRINGS [[gnu::abi_tag("needs_ferry_built_with_the_old_string_ABI")]]
#else
#define FERRY_DETAIL_HOLDS_STRINGS
#endif
