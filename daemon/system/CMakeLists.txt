find_package(PkgConfig REQUIRED)
pkg_check_modules(libcap REQUIRED IMPORTED_TARGET libcap)
pkg_check_modules(libsystemd REQUIRED IMPORTED_TARGET libsystemd)

perfcore_library(perfcore_system
  FOLDERS .
  PUBLIC perfcore_service
  PRIVATE PkgConfig::libcap PkgConfig::libsystemd Threads::Threads)
target_link_libraries(perfcored PRIVATE perfcore_system)
