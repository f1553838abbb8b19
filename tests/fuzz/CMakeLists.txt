add_executable(fuzz_model bundle.c fuzz_model.c)
target_link_libraries(fuzz_model PRIVATE qfs_store)
target_link_options(fuzz_model PRIVATE -fsanitize=fuzzer)

# Only the parsers guide the search. The kernels hardly branch on their input, and stay unoptimised
# because they would take minutes to compile.
target_compile_options(qfs_codec PRIVATE -O1 -fsanitize=fuzzer-no-link)
