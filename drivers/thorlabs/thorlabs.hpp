#pragma once

#include "drivers/registry.hpp"

namespace lightbench::drivers::thorlabs {

std::unique_ptr<Device> make_k10cr1(const DeviceEntry& entry, Context& context);
std::unique_ptr<Device> make_kdc101(const DeviceEntry& entry, Context& context);
std::unique_ptr<Device> make_bsc203(const DeviceEntry& entry, Context& context);
std::unique_ptr<Device> make_bpc303(const DeviceEntry& entry, Context& context);
std::unique_ptr<Device> make_kst101(const DeviceEntry& entry, Context& context);
std::unique_ptr<Device> make_lts(const DeviceEntry& entry, Context& context);
std::unique_ptr<Device> make_kpz101(const DeviceEntry& entry, Context& context);
std::unique_ptr<Device> make_mff101(const DeviceEntry& entry, Context& context);
std::unique_ptr<Device> make_ksc101(const DeviceEntry& entry, Context& context);
std::unique_ptr<Device> make_ell14(const DeviceEntry& entry, Context& context);
std::unique_ptr<Device> make_mdt693b(const DeviceEntry& entry, Context& context);
std::unique_ptr<Device> make_pm100(const DeviceEntry& entry, Context& context);
std::unique_ptr<Device> make_sc10(const DeviceEntry& entry, Context& context);

}  // namespace lightbench::drivers::thorlabs
