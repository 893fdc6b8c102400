lightbench_tests(calibration_tests lightbench_daemon nlohmann_json::nlohmann_json)
lightbench_options(test_rig.cpp -O2)
