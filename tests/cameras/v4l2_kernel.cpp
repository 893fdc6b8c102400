#include "drivers/v4l2/v4l2.hpp"
#include "tests/drivers/fake_camera.hpp"

using lightbench::drivers::v4l2::System;

/// A CSI-2 sensor that lags. The linker sends the driver here.
std::shared_ptr<System> fake_kernel() asm("__wrap__ZN10lightbench7drivers4v4l26kernelEv");

std::shared_ptr<System> fake_kernel() {
    const std::shared_ptr camera = lightbench::testing::fake_v4l2({.blind_host = true});
    camera->lag = 3;
    return std::dynamic_pointer_cast<System>(camera);
}
