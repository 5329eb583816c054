cmake_minimum_required(VERSION 3.22)
project(mailbox LANGUAGES CXX)

if(NOT TARGET perfcore::plugin)
  find_package(perfcore-plugin 0.1 REQUIRED)
endif()
perfcore_add_plugin(mailbox SOURCES driver.cpp model.cpp TABLES events.toml)

# The machine names the plug-in that is beside it.
configure_file(machine.toml machine.toml COPYONLY)
