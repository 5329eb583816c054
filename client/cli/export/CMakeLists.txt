find_package(PkgConfig REQUIRED)
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET GLOBAL prometheus-cpp-pull)

target_sources(perfcore_cli PRIVATE
  choice.cpp estimator.cpp export.cpp health.cpp ledger.cpp names.cpp server.cpp)
target_link_libraries(perfcore_cli PRIVATE PkgConfig::prometheus Threads::Threads)
