# Compiler settings for all of qfs. They stand beside the kernels, whose bits depend on them, so
# that the stand-alone builds in tests/kernels and tests/gpu use the same ones.

option(QFS_WERROR "Treat warnings in the product's source as errors" OFF)
set(QFS_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

get_filename_component(QFS_ROOT "${CMAKE_CURRENT_LIST_DIR}/../.." ABSOLUTE)
include_directories("${QFS_ROOT}")
add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64)

# A fused multiply-add rounds once where a format rounds twice.
add_compile_options("$<$<COMPILE_LANGUAGE:C>:-ffp-contract=off>")

set(warnings -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wstrict-prototypes
    -Wmissing-prototypes -Wvla -Wno-unused-parameter -Wno-missing-field-initializers)
add_compile_options("$<$<COMPILE_LANGUAGE:C>:${warnings}>")

# Call once in each folder of product source, before its targets.
macro(qfs_product_folder)
    if(QFS_WERROR)
        add_compile_options("$<$<COMPILE_LANGUAGE:C>:-Werror>")
    endif()
endmacro()

if(QFS_SANITIZE)
    set(sanitize -fsanitize=${QFS_SANITIZE} -fno-sanitize-recover=all -g)
    add_compile_options("$<$<COMPILE_LANGUAGE:C>:${sanitize}>")
    add_link_options(-fsanitize=${QFS_SANITIZE})
endif()

find_package(Threads REQUIRED)
