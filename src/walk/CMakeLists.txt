target_sources(ferry PRIVATE
  checking_visitor.cpp
  const_links.cpp
  frame_recorder.cpp
  frame_visitor.cpp
  host_memory.cpp
  path.cpp
  pattern_visitor.cpp
  replay.cpp
  walk.cpp)
