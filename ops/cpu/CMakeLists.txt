find_package(dnnl REQUIRED CONFIG)
find_package(hwy REQUIRED CONFIG)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

ingot_library(ingot_cpu SOURCES *.cpp simd/*.cpp LINK ingot_ops)
target_link_libraries(ingot_cpu PRIVATE hwy::hwy)
# oneDNN is loaded by this name when first needed, so a package has to carry it unasked.
set_property(SOURCE onednn.cpp PROPERTY
  COMPILE_DEFINITIONS INGOT_ONEDNN_SONAME="$<TARGET_SONAME_FILE_NAME:DNNL::dnnl>")
target_include_directories(ingot_cpu SYSTEM PRIVATE
  ${XXHASH_INCLUDE_DIR} $<TARGET_PROPERTY:DNNL::dnnl,INTERFACE_INCLUDE_DIRECTORIES>)
# Cached weights are keyed by the version and the build id, so no other build's are ever used.
set_property(SOURCE probe_key.cpp PROPERTY COMPILE_DEFINITIONS INGOT_VERSION="${PROJECT_VERSION}")
target_link_options(ingot_cpu INTERFACE LINKER:--build-id)
# A result must not depend on which copy of a loop the compiler chose to contract.
target_compile_options(ingot_cpu PRIVATE -ffp-contract=off -fno-math-errno)
