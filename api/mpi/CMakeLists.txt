# The only target that links MPI. libingot loads it on demand.
option(INGOT_MPI "Build the MPI module, if there is an MPI" ON)
if(NOT INGOT_MPI)
  return()
endif()
find_package(MPI 3 COMPONENTS C)
if(NOT MPI_C_FOUND)
  return()
endif()

add_library(ingot_mpi MODULE exchange.cpp)
target_include_directories(ingot_mpi PRIVATE ../include)
target_link_libraries(ingot_mpi PRIVATE MPI::MPI_C)
add_dependencies(ingot ingot_mpi)
