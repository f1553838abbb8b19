cmake_minimum_required(VERSION 3.22)
project(qfs VERSION 0.1.0 LANGUAGES C)

option(QFS_TESTS "Build the C tests" OFF)
include(codec/kernel/settings.cmake)

find_package(PkgConfig REQUIRED)
pkg_check_modules(GLIB REQUIRED IMPORTED_TARGET glib-2.0>=2.72)
pkg_check_modules(CJSON REQUIRED IMPORTED_TARGET libcjson)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash>=0.8)
pkg_check_modules(FUSE REQUIRED IMPORTED_TARGET fuse3>=3.10)

add_subdirectory(codec/kernel)
add_subdirectory(codec)
add_subdirectory(cache)
add_subdirectory(gpu)
add_subdirectory(fs)

if(QFS_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
