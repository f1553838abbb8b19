qfs_product_folder()

add_library(qfs_kernel STATIC code.c cpu.c job.c method.c sample.c isa/scalar.c)
target_link_libraries(qfs_kernel PUBLIC m)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    target_sources(qfs_kernel PRIVATE isa/avx2.c isa/avx512.c)
    set(avx2 -mavx2 -mfma -mf16c)
    set_source_files_properties(isa/avx2.c PROPERTIES COMPILE_OPTIONS "${avx2}")
    set_source_files_properties(isa/avx512.c PROPERTIES COMPILE_OPTIONS
                                "${avx2};-mavx512f;-mavx512bw;-mavx512vl")
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
    target_sources(qfs_kernel PRIVATE isa/neon.c)
endif()
