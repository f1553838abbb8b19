# Finds nvcc and compiles the kernels with it. CMake's own CUDA language is not used: it would have
# to be enabled for the whole project, and would link a C program as C++.

option(QFS_CUDA "Build the CUDA kernels if a toolkit is found" ON)
set(QFS_CUDA_ARCHITECTURES "75;80;87;90;100;120" CACHE STRING
    "Compute capabilities to compile for, if nvcc knows them; the first is also kept as PTX")

# Sets `result` to the command that compiles the kernels, or to nothing if there is none.
function(qfs_find_nvcc result)
    set(${result} "" PARENT_SCOPE)
    if(NOT QFS_CUDA)
        return()
    endif()
    find_package(CUDAToolkit 12 QUIET)
    if(NOT CUDAToolkit_FOUND OR NOT CUDAToolkit_NVCC_EXECUTABLE OR NOT TARGET CUDA::cudart_static)
        return()
    endif()

    # The first three flags keep the bits equal to the CPU's; the last spares us the C++ runtime.
    set(nvcc "${CUDAToolkit_NVCC_EXECUTABLE}" -fmad=false -ftz=false -prec-div=true
        -Xcompiler=-fPIC,-fno-exceptions,-fno-threadsafe-statics)
    execute_process(COMMAND "${CUDAToolkit_NVCC_EXECUTABLE}" --list-gpu-code OUTPUT_VARIABLE known)
    set(architectures "")
    foreach(architecture IN LISTS QFS_CUDA_ARCHITECTURES)
        if(known MATCHES "sm_${architecture}\n")
            list(APPEND architectures ${architecture})
            list(APPEND nvcc -gencode=arch=compute_${architecture},code=sm_${architecture})
        endif()
    endforeach()
    if(NOT architectures)
        message(WARNING "${CUDAToolkit_NVCC_EXECUTABLE} knows none of QFS_CUDA_ARCHITECTURES")
        return()
    endif()
    list(GET architectures 0 oldest)
    list(APPEND nvcc -gencode=arch=compute_${oldest},code=compute_${oldest} --threads=0)

    # A toolkit that cannot work with this machine's C++ compiler should not stop the build.
    if(NOT nvcc STREQUAL QFS_WORKING_NVCC)
        set(trial "${CMAKE_CURRENT_BINARY_DIR}/trial.cu")
        file(WRITE "${trial}" "__global__ void trial(void) {}\n")
        execute_process(COMMAND ${nvcc} -c "${trial}" -o "${trial}.o"
                        RESULT_VARIABLE failed OUTPUT_VARIABLE why ERROR_VARIABLE why)
        if(failed)
            message(WARNING "${CUDAToolkit_NVCC_EXECUTABLE} cannot compile:\n${why}")
            return()
        endif()
        set(QFS_WORKING_NVCC "${nvcc}" CACHE INTERNAL "")
    endif()
    message(STATUS "Building with CUDA, for compute capabilities ${architectures}")
    set(${result} "${nvcc}" PARENT_SCOPE)
endfunction()
