lightbench_library(lightbench_calibration PUBLIC lightbench_common lightbench_twin PRIVATE OpenCV::core OpenCV::imgproc)
# These touch every pixel of every frame.
set_source_files_properties(exposure.cpp reduction/unmix.cpp PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=fast")
# So do these, and their sums become vector instructions only if the terms may be taken in any order.
set_source_files_properties(reduction/counts.cpp reduction/spot/background.cpp reduction/spot/moments.cpp
  reduction/spot/profiles.cpp reduction/spot/patch.cpp PROPERTIES
  COMPILE_OPTIONS "-O3;-ffp-contract=fast;-fassociative-math;-fno-signed-zeros;-fno-trapping-math;-fno-math-errno")
