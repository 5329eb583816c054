perfcore_test(discovery
  SOURCES coresight_test.cpp cxl_test.cpp intel_test.cpp thunderx2_test.cpp
  PRIVATE perfcore_discovery perfcore_drivers perfcore_emulator perfcore_host)
