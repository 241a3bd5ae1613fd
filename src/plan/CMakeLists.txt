target_sources(ferry PRIVATE
  blocks.cpp
  graph_buckets.cpp
  layout.cpp
  patches.cpp
  plan.cpp
  segments.cpp
  write_image.cpp)
