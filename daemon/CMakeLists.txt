# Everything but the event loop, so that tests can also run it in their own process, on a fake kernel.
perfcore_library(perfcore_service
  FOLDERS access config emulation rpc service session
  PUBLIC perfcore_core perfcore_drivers perfcore_emulator perfcore_host perfcore_proto perfcore_real spdlog::spdlog)
target_compile_definitions(perfcore_service PUBLIC PERFCORE_VERSION="${PROJECT_VERSION}")

perfcore_program(perfcored
  SOURCES daemon.cpp main.cpp real_clock.cpp server.cpp socket_file.cpp
  PRIVATE perfcore_discovery perfcore_service Boost::boost CLI11::CLI11 Threads::Threads)

add_subdirectory(system)
