#pragma once

#include "sim/bench/emulator.hpp"

namespace lightbench::virtual_bench {

/// The laser at address 0F, with an RF driver at 10 and a SELECT at 11. A COMPACT is at 01, and a VARIA at 12.
std::unique_ptr<Emulator> make_superk(const yaml::Node& options, Wiring wiring);
std::unique_ptr<Emulator> make_k10cr1(const yaml::Node& options, Wiring wiring);
std::unique_ptr<Emulator> make_kdc101(const yaml::Node& options, Wiring wiring);
std::unique_ptr<Emulator> make_bsc203(const yaml::Node& options, Wiring wiring);
std::unique_ptr<Emulator> make_kst101(const yaml::Node& options, Wiring wiring);
std::unique_ptr<Emulator> make_lts(const yaml::Node& options, Wiring wiring);
std::unique_ptr<Emulator> make_kpz101(const yaml::Node& options, Wiring wiring);
std::unique_ptr<Emulator> make_mff101(const yaml::Node& options, Wiring wiring);
std::unique_ptr<Emulator> make_ksc101(const yaml::Node& options, Wiring wiring);
std::unique_ptr<Emulator> make_aq4321(const yaml::Node& options, Wiring wiring);
std::unique_ptr<Emulator> make_crystal_technology(const yaml::Node& options, Wiring wiring);
std::unique_ptr<Emulator> make_fianium(const yaml::Node& options, Wiring wiring);
std::unique_ptr<Emulator> make_1830c(const yaml::Node& options, Wiring wiring);
std::unique_ptr<Emulator> make_1830r(const yaml::Node& options, Wiring wiring);
std::unique_ptr<Emulator> make_prologix(const yaml::Node& options, Wiring wiring);
std::unique_ptr<Emulator> make_diode(const yaml::Node& options, Wiring wiring);
std::unique_ptr<Emulator> make_bpc303(const yaml::Node& options, Wiring wiring);
std::unique_ptr<Emulator> make_ell14(const yaml::Node& options, Wiring wiring);
std::unique_ptr<Emulator> make_mdt693b(const yaml::Node& options, Wiring wiring);
std::unique_ptr<Emulator> make_pm100(const yaml::Node& options, Wiring wiring);
std::unique_ptr<Emulator> make_sc10(const yaml::Node& options, Wiring wiring);

}  // namespace lightbench::virtual_bench
