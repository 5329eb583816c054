# It touches real registers, so it is no ctest: scripts/test-qemu runs it in a guest.
perfcore_program(test-in-guest SOURCES in_guest.cpp PRIVATE perfcore_data perfcore_host perfcore_real Catch2::Catch2WithMain)
