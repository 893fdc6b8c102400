lightbench_library(lightbench_calibration PUBLIC lightbench_common lightbench_twin PRIVATE OpenCV::core OpenCV::imgproc)
# These touch every pixel of every frame.
set_source_files_properties(exposure.cpp reduction/unmix.cpp PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=fast")
