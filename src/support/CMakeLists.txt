target_sources(ferry PRIVATE
  error.cpp
  machine.cpp
  mappings.cpp
  page_cache.cpp
  parallel.cpp
  text.cpp
  thread_pool.cpp
  threads.cpp)
