find_package(OpenMP REQUIRED COMPONENTS CXX)

ingot_library(ingot_runtime SOURCES *.cpp os/*.cpp LINK OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})
