# Everything but the event loop, so that tests can also run it in their own process, on a fake kernel.
perfcore_library(perfcore_service
  SOURCES channel.cpp check.cpp configuration.cpp emulated_buses.cpp emulator_meddling.cpp emulator_methods.cpp
          findings.cpp hardware.cpp json_text.cpp methods.cpp notifier.cpp open_event.cpp params.cpp plain_read.cpp
          policy_rules.cpp publisher.cpp reports.cpp sealed_memory.cpp service.cpp session.cpp subscription.cpp
  PUBLIC perfcore_drivers perfcore_emulator perfcore_host perfcore_proto perfcore_real spdlog::spdlog)
target_compile_definitions(perfcore_service PUBLIC PERFCORE_VERSION="${PROJECT_VERSION}")

perfcore_program(perfcored
  SOURCES daemon.cpp main.cpp qemu_guest.cpp server.cpp socket_file.cpp
  PRIVATE perfcore_discovery perfcore_service Boost::boost CLI11::CLI11 Threads::Threads)

add_subdirectory(access)
add_subdirectory(system)
