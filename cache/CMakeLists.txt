qfs_product_folder()

add_library(qfs_cache STATIC cache.c key.c)
target_link_libraries(qfs_cache PUBLIC PkgConfig::GLIB Threads::Threads PRIVATE PkgConfig::XXHASH)

# Some builds of xxHash can pick AVX2 or AVX-512 at run time, which doubles its speed.
include(CheckSymbolExists)
set(CMAKE_REQUIRED_LIBRARIES PkgConfig::XXHASH)
check_symbol_exists(XXH3_128bits_withSeed_dispatch xxh_x86dispatch.h QFS_XXHASH_DISPATCH)
if(QFS_XXHASH_DISPATCH)
    target_compile_definitions(qfs_cache PRIVATE QFS_XXHASH_DISPATCH)
endif()
