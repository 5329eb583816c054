find_package(PkgConfig REQUIRED)
pkg_check_modules(ncursesw REQUIRED ncursesw)

# A library of its own keeps the macros of curses.h out of a unity build of the rest.
perfcore_library(perfcore_terminal SOURCES terminal.cpp PRIVATE perfcore_base ${ncursesw_LINK_LIBRARIES})

target_sources(perfcore_cli PRIVATE defaults.cpp layout.cpp top.cpp watch.cpp)
target_link_libraries(perfcore_cli PRIVATE perfcore_terminal)
