target_sources(ferry PRIVATE
  assemble.cpp
  depot.cpp
  fetch.cpp
  parcel.cpp
  path_maker.cpp
  scout.cpp
  survey.cpp
  territory.cpp)
