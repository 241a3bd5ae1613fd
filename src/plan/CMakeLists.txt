target_sources(ferry PRIVATE
  blocks.cpp
  free_space.cpp
  graph_buckets.cpp
  growth.cpp
  layout.cpp
  layout_changes.cpp
  link_alignment.cpp
  patches.cpp
  plan.cpp
  revision.cpp
  rooms.cpp
  segments.cpp
  write_image.cpp)
