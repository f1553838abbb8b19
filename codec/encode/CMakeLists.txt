qfs_product_folder()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "avx2\\.c$")
add_library(qfs_encode STATIC ${sources})
target_link_libraries(qfs_encode PUBLIC qfs_codec)
# These let the compiler use vectors, and change no result.
target_compile_options(qfs_encode PRIVATE -fno-math-errno -fno-trapping-math -fopenmp-simd)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    target_sources(qfs_encode PRIVATE avx2.c convention/described/avx2.c)
    set_source_files_properties(avx2.c convention/described/avx2.c PROPERTIES COMPILE_OPTIONS -mavx2)
endif()
