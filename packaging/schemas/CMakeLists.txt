# The JSON Schemas are made by watching the parsers, so the two cannot differ.
add_executable(make-schemas main.cpp outline.cpp probe.cpp)
target_link_libraries(make-schemas PRIVATE lightbench_daemon)
target_precompile_headers(make-schemas REUSE_FROM library_headers)
set_target_properties(make-schemas PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

set(folder ${PROJECT_BINARY_DIR}/share/lightbench/schemas)
set(schemas ${folder}/bench.json ${folder}/plan.json ${folder}/design.json)
file(GLOB samples CONFIGURE_DEPENDS samples/*)
add_custom_command(OUTPUT ${schemas}
  COMMAND ${CMAKE_COMMAND} -E rm -rf scratch
  COMMAND make-schemas ${CMAKE_CURRENT_SOURCE_DIR}/samples scratch ${folder}
  DEPENDS make-schemas ${samples})
add_custom_target(schemas ALL DEPENDS ${schemas})
install(FILES ${schemas} DESTINATION share/lightbench/schemas)
