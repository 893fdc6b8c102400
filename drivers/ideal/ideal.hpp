#pragma once

#include "drivers/registry.hpp"

/// Devices that only wait, for dry runs and benchmarks.
namespace lightbench::drivers::ideal {

std::unique_ptr<Device> make_axis(const DeviceEntry& entry, Context& context);
std::unique_ptr<Device> make_rotator(const DeviceEntry& entry, Context& context);
std::unique_ptr<Device> make_meter(const DeviceEntry& entry, Context& context);
std::unique_ptr<Device> make_camera(const DeviceEntry& entry, Context& context);
std::unique_ptr<Device> make_spectrometer(const DeviceEntry& entry, Context& context);
std::unique_ptr<Device> make_source(const DeviceEntry& entry, Context& context);
std::unique_ptr<Device> make_shutter(const DeviceEntry& entry, Context& context);
std::unique_ptr<Device> make_filter(const DeviceEntry& entry, Context& context);
std::unique_ptr<Device> make_projector(const DeviceEntry& entry, Context& context);

}  // namespace lightbench::drivers::ideal
