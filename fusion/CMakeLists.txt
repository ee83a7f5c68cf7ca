ingot_library(ingot_fusion SOURCES *.cpp LINK ingot_ops)
