target_sources(ferry PRIVATE
  engine.cpp
  gather.cpp
  route.cpp
  slice_copy.cpp)
