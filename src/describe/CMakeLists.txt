target_sources(ferry PRIVATE
  layout_error.cpp
  specimen_buffer.cpp
  unlisted_table.cpp
  vtables.cpp)
