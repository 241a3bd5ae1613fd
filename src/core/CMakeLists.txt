target_sources(ferry PRIVATE
  clone_memory.cpp
  copy_bytes.cpp)
