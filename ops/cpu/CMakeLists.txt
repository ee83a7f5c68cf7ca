find_package(dnnl REQUIRED CONFIG)
find_package(hwy REQUIRED CONFIG)

ingot_library(ingot_cpu SOURCES *.cpp simd/*.cpp LINK ingot_ops)
target_link_libraries(ingot_cpu PRIVATE DNNL::dnnl hwy::hwy)
# A result must not depend on which copy of a loop the compiler chose to contract.
target_compile_options(ingot_cpu PRIVATE -ffp-contract=off -fno-math-errno)
