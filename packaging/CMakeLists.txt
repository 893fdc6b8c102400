# The manual pages are made from the programs' own help, so the two cannot differ.
set(programs lightbench lightbenchd lightbench-twin lightbench-virtual)
foreach(program ${programs})
  add_custom_command(OUTPUT ${program}.1.gz
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/make-manual $<TARGET_FILE:${program}> ${PROJECT_VERSION} ${program}.1.gz
    DEPENDS ${program} make-manual)
  list(APPEND manuals ${CMAKE_CURRENT_BINARY_DIR}/${program}.1.gz)
  install(FILES completion.bash DESTINATION share/bash-completion/completions RENAME ${program})
endforeach()
add_custom_target(manuals ALL DEPENDS ${manuals})

install(FILES ${manuals} DESTINATION share/man/man1)
install(FILES lightbench.service DESTINATION lib/systemd/system)
install(FILES 60-lightbench.rules DESTINATION lib/udev/rules.d)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION share/doc/lightbench)
install(FILES ${PROJECT_SOURCE_DIR}/README.md DESTINATION share/doc/lightbench)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/clients/python DESTINATION share/lightbench/clients
  REGEX "/(__pycache__|dist|api\\.binpb)$" EXCLUDE)

add_subdirectory(schemas)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Lightbench maintainers <lightbench@localhost>")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Runs a diffractive-optics bench, and compares it with its twin")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "A daemon drives the lasers, stages, cameras and meters, compares each capture
with a wave-optics model, and stores the results in SQLite and Zarr.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "adduser, libjs-chart.js")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "fonts-inter, xdg-utils")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "bash-completion, dataset-fashion-mnist, sqlite3")
foreach(script postinst prerm postrm)
  list(APPEND CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_SOURCE_DIR}/debian/${script})
endforeach()
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_STRIP_FILES ON)
# Without the CUDA module, whose libraries Debian's main archive lacks.
set(CPACK_INSTALL_CMAKE_PROJECTS "${PROJECT_BINARY_DIR};lightbench;Unspecified;/")
include(CPack)
