pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

add_library(unit_support STATIC card.c ledgers.c models.c support.c)
target_link_libraries(unit_support PUBLIC qfs_store gpu_support PkgConfig::CMOCKA)

file(GLOB tests CONFIGURE_DEPENDS test_*.c)
foreach(source IN LISTS tests)
    get_filename_component(name "${source}" NAME_WE)
    add_executable(${name} "${source}")
    target_link_libraries(${name} PRIVATE unit_support)
    add_test(NAME ${name} COMMAND ${name})
    # GLib's own allocator would hide leaks, and its warnings mean that it was misused.
    set_tests_properties(${name} PROPERTIES TIMEOUT 300
                         ENVIRONMENT "G_SLICE=always-malloc;G_DEBUG=fatal-warnings")
endforeach()
target_compile_definitions(test_whole_view PRIVATE FIXTURES="${QFS_ROOT}/tests/schemes/fixtures")

add_test(NAME no_cycles COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/no_cycles.sh" "${PROJECT_BINARY_DIR}")
