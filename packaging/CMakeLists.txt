# What `cmake --install` installs, and the .debs. Only the systemd units name the prefix, so the rest can be moved.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME programs)

# perfcore looks for perfcored beside itself, and for the preload library in ../lib/perfcore.
install(TARGETS perfcore perfcored)
install(TARGETS perfcore_preload LIBRARY DESTINATION ${CMAKE_INSTALL_BINDIR}/../lib/perfcore)

# The client library
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME headers)
install(TARGETS perfcore_shared EXPORT perfcore
  LIBRARY COMPONENT library NAMELINK_COMPONENT headers INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ../client/include/ ../proto/include/ TYPE INCLUDE)
install(EXPORT perfcore NAMESPACE perfcore:: FILE perfcore-targets.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/perfcore)
write_basic_package_version_file(perfcore-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES perfcore-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/perfcore-config-version.cmake
  DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/perfcore)
file(RELATIVE_PATH libdir_to_includedir ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(perfcore.pc.in perfcore.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/perfcore.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# What a plug-in is built against, and tested with
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME plugins)
set(plugin_include_dir ${CMAKE_INSTALL_INCLUDEDIR}/perfcored)
set(plugin_cmake_dir ${CMAKE_INSTALL_LIBDIR}/cmake/perfcore-plugin)
get_property(plugin_headers GLOBAL PROPERTY perfcore_plugin_headers)
foreach(header IN LISTS plugin_headers)
  get_filename_component(folder ${header} DIRECTORY)
  install(FILES ../${header} DESTINATION ${plugin_include_dir}/${folder})
endforeach()
install(DIRECTORY ../daemon/plugins/include/ ${PROJECT_BINARY_DIR}/daemon/plugins/include/ DESTINATION ${plugin_include_dir})
configure_package_config_file(perfcore-plugin-config.cmake.in perfcore-plugin-config.cmake
  INSTALL_DESTINATION ${plugin_cmake_dir} PATH_VARS plugin_include_dir)
write_basic_package_version_file(perfcore-plugin-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ../daemon/plugins/add_plugin.cmake ${CMAKE_CURRENT_BINARY_DIR}/perfcore-plugin-config.cmake
  ${CMAKE_CURRENT_BINARY_DIR}/perfcore-plugin-config-version.cmake DESTINATION ${plugin_cmake_dir})
if(BUILD_TESTING)
  install(PROGRAMS perfcore-contract TYPE BIN)
  install(PROGRAMS $<TARGET_FILE:test-contract> DESTINATION ${CMAKE_INSTALL_BINDIR}/../lib/perfcore RENAME contract)
  add_dependencies(perfcore test-contract)
endif()

# The Python package. pytest finds its plug-in through the metadata.
set(PERFCORE_PYTHON_DIR lib/python3/dist-packages CACHE STRING "Where the Python package goes, from the prefix")
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME python)
set(metadata ${CMAKE_CURRENT_BINARY_DIR}/perfcore-${PROJECT_VERSION}.dist-info)
file(WRITE ${metadata}/METADATA "Metadata-Version: 2.1\nName: perfcore\nVersion: ${PROJECT_VERSION}\n")
file(WRITE ${metadata}/entry_points.txt "[pytest11]\nperfcore = perfcore.pytest_plugin\n")
install(DIRECTORY ../client/python/perfcore ${metadata} DESTINATION ${PERFCORE_PYTHON_DIR} PATTERN __pycache__ EXCLUDE)

# systemd, and whatever else depends on the prefix that the installer is given
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME programs)
install(FILES ../systemd/perfcored.socket DESTINATION lib/systemd/system)
install(FILES ../systemd/perfcored.sysusers DESTINATION lib/sysusers.d RENAME perfcored.conf)
install(FILES ../config/prometheus/perfcore-export.sysusers DESTINATION lib/sysusers.d RENAME perfcore-export.conf)
set(services ${PROJECT_SOURCE_DIR}/systemd/perfcored.service ${PROJECT_SOURCE_DIR}/config/prometheus/perfcore-export.service)
configure_file(install_for_prefix.cmake.in install_for_prefix.cmake @ONLY)
install(SCRIPT ${CMAKE_CURRENT_BINARY_DIR}/install_for_prefix.cmake)

# Manuals and examples
install(FILES ../README.md TYPE DOC)
install(DIRECTORY ../docs TYPE DOC)
install(DIRECTORY ../config/ DESTINATION ${CMAKE_INSTALL_DOCDIR}/config)
install(FILES perfcored.toml DESTINATION ${CMAKE_INSTALL_DOCDIR}/config)
install(DIRECTORY ../examples TYPE DOC USE_SOURCE_PERMISSIONS REGEX examples/CMakeLists.txt$ EXCLUDE PATTERN __pycache__ EXCLUDE)
install(FILES ../proto/schema.json DESTINATION ${CMAKE_INSTALL_DOCDIR}/proto)

file(GLOB machines CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/config/machines ../config/machines/*.toml)
list(TRANSFORM machines REPLACE "\\.toml$" "")
list(JOIN machines " " machines)
configure_file(completion.bash completion.bash @ONLY)
foreach(program perfcore perfcored)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/completion.bash
    DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME ${program})
endforeach()

find_program(SCDOC scdoc)
set(man_pages "")
if(SCDOC)
  foreach(page perfcore.1 perfcored.toml.5 perfcored.8)
    add_custom_command(OUTPUT ${page}.gz DEPENDS man/${page}.scd VERBATIM
      COMMAND ${SCDOC} < ${CMAKE_CURRENT_SOURCE_DIR}/man/${page}.scd > ${page}
      COMMAND gzip --force --best --no-name ${page})
    list(APPEND man_pages ${page}.gz)
    string(REGEX MATCH "[0-9]$" section ${page})
    install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${page}.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section})
  endforeach()
else()
  message(WARNING "scdoc is missing, so no man page will be installed.")
endif()

# So that building the two programs is enough to install.
add_custom_target(perfcore_man_pages DEPENDS ${man_pages})
add_dependencies(perfcore perfcore_man_pages perfcore_shared)

# Each component is a Debian package.
get_target_property(soversion perfcore_shared SOVERSION)
set(CPACK_GENERATOR DEB)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_COMPONENTS_ALL programs library headers plugins python)
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The perfcored project <perfcored@example.invalid>")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "daemon that shares performance counters among clients")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_RELEASE 1)
set(CPACK_DEBIAN_PACKAGE_SOURCE perfcored)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(version ${PROJECT_VERSION}-${CPACK_DEBIAN_PACKAGE_RELEASE})

# debian_package(COMPONENT NAME SECTION CONTENTS [CONTROL_FILE]...)
function(debian_package component name section contents)
  string(TOUPPER ${component} key)
  list(TRANSFORM ARGN PREPEND ${CMAKE_CURRENT_BINARY_DIR}/debian/)
  set(CPACK_DEBIAN_${key}_PACKAGE_NAME ${name} PARENT_SCOPE)
  set(CPACK_DEBIAN_${key}_PACKAGE_SECTION ${section} PARENT_SCOPE)
  set(CPACK_DEBIAN_${key}_PACKAGE_CONTROL_EXTRA ${ARGN} PARENT_SCOPE)
  set(CPACK_DEBIAN_${key}_DESCRIPTION "\
perfcored is Linux's perf_event core in user space, with a multiplexing policy
and a limit on register writes for each PMU.
This package has ${contents}." PARENT_SCOPE)
  install(FILES debian/copyright ${CMAKE_CURRENT_BINARY_DIR}/debian/changelog.Debian.gz
    DESTINATION share/doc/${name} COMPONENT ${component})
endfunction()

foreach(file changelog.Debian conffiles postinst postrm prerm shlibs triggers)
  configure_file(debian/${file} debian/${file} @ONLY)
endforeach()
execute_process(COMMAND gzip --force --best --no-name ${CMAKE_CURRENT_BINARY_DIR}/debian/changelog.Debian
  COMMAND_ERROR_IS_FATAL ANY)

debian_package(programs perfcored admin "the daemon and the perfcore command" conffiles postinst postrm prerm)
debian_package(library libperfcore${soversion} libs "the C and C++ client library" shlibs triggers)
debian_package(headers libperfcore-dev libdevel "the headers of the C and C++ client library")
debian_package(plugins perfcored-dev devel "the headers and the contract suite for plug-in drivers")
set(CPACK_DEBIAN_PLUGINS_PACKAGE_DEPENDS "perfcored (= ${version}), libboost-dev, libfmt-dev")
debian_package(python python3-perfcore python "the Python client, with its pytest fixture")
set(CPACK_DEBIAN_PYTHON_PACKAGE_ARCHITECTURE all)
set(CPACK_DEBIAN_PYTHON_PACKAGE_DEPENDS "python3 (>= 3.9)")
set(CPACK_DEBIAN_PYTHON_PACKAGE_SUGGESTS "perfcored, python3-pytest")
set(CPACK_DEBIAN_PYTHON_PACKAGE_SHLIBDEPS OFF)
set(CPACK_DEBIAN_PROGRAMS_PACKAGE_DEPENDS "libpfm4, procps")  # One is loaded at run time, and one has the unit's /bin/kill.
set(CPACK_DEBIAN_PROGRAMS_PACKAGE_SUGGESTS "bash-completion, libperfcore-dev, linux-perf")
set(CPACK_DEBIAN_HEADERS_PACKAGE_DEPENDS "libperfcore${soversion} (= ${version})")
# Before 0.1.0-1, the package perfcored had the files of all three.
foreach(field LIBRARY_PACKAGE_BREAKS LIBRARY_PACKAGE_REPLACES HEADERS_PACKAGE_BREAKS HEADERS_PACKAGE_REPLACES)
  set(CPACK_DEBIAN_${field} "perfcored (<< 0.1.0-1)")
endforeach()
include(CPack)
