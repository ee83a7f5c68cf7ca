ingot_library(ingot_engine SOURCES *.cpp LINK ingot_loader ingot_fusion ingot_cpu)
