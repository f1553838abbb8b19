qfs_product_folder()
include(cuda.cmake)

add_library(qfs_gpu STATIC batch.c choose.c fault.c gpu.c probe.c)
target_link_libraries(qfs_gpu PUBLIC qfs_kernel Threads::Threads)

qfs_find_nvcc(nvcc)
if(nvcc)
    if(QFS_WERROR)
        list(APPEND nvcc -Werror=all-warnings)
    endif()
    set(source "${CMAKE_CURRENT_SOURCE_DIR}/kernels.cu")
    set(object "${CMAKE_CURRENT_BINARY_DIR}/kernels.o")
    add_custom_command(OUTPUT "${object}"
        COMMAND ${nvcc} "-I${QFS_ROOT}" -MD -MF "${object}.d" -c "${source}" -o "${object}"
        DEPENDS "${source}" DEPFILE "${object}.d" COMMENT "Building the CUDA kernels" VERBATIM)
    target_sources(qfs_gpu PRIVATE cuda.c nvml.c "${object}")
    target_link_libraries(qfs_gpu PRIVATE CUDA::cudart_static ${CMAKE_DL_LIBS})
    set_target_properties(qfs_gpu PROPERTIES QFS_HAS_CUDA ON)
else()
    message(STATUS "Building without CUDA")
    target_sources(qfs_gpu PRIVATE no_cuda.c)
endif()
