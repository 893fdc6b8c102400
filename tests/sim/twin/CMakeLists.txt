lightbench_tests(twin_tests lightbench_twin)

# A program looks for the CUDA module in ../lib.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
file(CREATE_LINK ../lib ${PROJECT_BINARY_DIR}/tests/lib SYMBOLIC)
