lightbench_library(lightbench_calibration PUBLIC lightbench_common lightbench_twin PRIVATE OpenCV::core OpenCV::imgproc)
target_precompile_headers(lightbench_calibration REUSE_FROM library_headers)
# These touch every pixel of every frame.
lightbench_options("exposure.cpp;reduction/unmix.cpp" -O3 -ffp-contract=fast)
# So do these, and their sums become vector instructions only if the terms may be taken in any order.
set(sums reduction/counts.cpp reduction/spot/background.cpp reduction/spot/moments.cpp reduction/spot/profiles.cpp reduction/spot/patch.cpp)
lightbench_options("${sums}" -O3 -ffp-contract=fast -fassociative-math -fno-signed-zeros -fno-trapping-math -fno-math-errno)
