target_sources(ferry PRIVATE
  archive_writer.cpp
  code_identity.cpp
  format.cpp
  open_archive.cpp
  type_fingerprint.cpp)
