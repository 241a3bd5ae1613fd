target_sources(ferry PRIVATE
  error.cpp
  machine.cpp
  page_cache.cpp
  parallel.cpp
  text.cpp)
