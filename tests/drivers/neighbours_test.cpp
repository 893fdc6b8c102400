// What is particular to the instruments that share a codec with others. Expected bytes are from the makers' manuals.
#include "drivers/checkup/discover.hpp"
#include "drivers/transport/wire_log.hpp"
#include "tests/drivers/rig.hpp"

namespace lightbench::testing {
namespace {

using namespace drivers;
using ::testing::AllOf;
using ::testing::HasSubstr;

std::string entry(const std::string& driver) { return "{port: virtual:it, record: wire.log, driver: " + driver + "}"; }
std::string wire_of(const Rig& rig) { return std::string(File::read(rig.folder() / "wire.log").bytes()); }
std::string messages_of(const Rig& rig) { return decode_wire_log(File::read(rig.folder() / "wire.log")); }

TEST(SuperK, EachModelHasItsOwnRegistersAndCauses) {
    for (const auto& [model, driver, level, on, watchdog] :
         {std::tuple("evo", "nkt-superk", "0F: write, register 27 = 400", "register 30 = 2", "write, register 36 = 2"),
          {"compact", "nkt-compact", "01: write, register 3E = 40", "register 30 = 1", "write, register 35 = 2"}}) {
        Rig rig = Rig::of(std::string("nkt-superk, model: ") + model);
        LightSource& laser = *rig.connect(entry(driver)).source;
        rig.run(laser.power().write(0.4));
        EXPECT_TRUE(rig.run(laser.arm_watchdog(2_s)));
        rig.run(laser.set_lit(true));
        EXPECT_THAT(messages_of(rig), AllOf(HasSubstr(level), HasSubstr(on), HasSubstr(watchdog)));
        rig.control("set it interlock open");
        EXPECT_EQ(rig.run(laser.interlock()).cause, "the door loop is open");
    }
}

TEST(Varia, KeepsItsWidthAcrossWavelengthsAndWaitsForItsFilters) {
    Rig rig("{time_factor: 0.3, instruments: {it: {emulate: nkt-varia}}}");
    const Parts parts = rig.connect(entry("nkt-varia"));
    rig.run(parts.settings.at(0).write(40e-9));
    rig.run(parts.filter->set_lines({{632.8_nm, 50_percent}}));
    EXPECT_NEAR(rig.state("wavelength0"), 632.8e-9, 1e-13);
    EXPECT_THAT(messages_of(rig), AllOf(HasSubstr("write, register 33 = 6528"), HasSubstr("write, register 34 = 6128"),
                                        HasSubstr("write, register 32 = 500")));
    EXPECT_THAT(rig.failure(parts.filter->set_lines({{410_nm}})).what(), HasSubstr("from 420 nm to 830 nm"));
    EXPECT_EQ(rig.failure(parts.settings[0].write(5e-9)).cause(), Cause::out_of_range);
}

TEST(Discover, FindsAVariaBehindACompact) {
    Rig rig = Rig::of("nkt-compact, varia: on");
    EXPECT_THAT(bench_file_of(rig.run(discover(rig.context(), {"virtual:it"}))),
                AllOf(HasSubstr("nkt-compact"), HasSubstr("nkt-varia")));
}

TEST(Kst101, NamesItsActuator) {
    Rig rig = Rig::of("thorlabs-kst101, stage: ZFS13");
    rig.connect(entry("thorlabs-kst101, stage: ZFS13"));
    EXPECT_THAT(wire_of(rig), HasSubstr("FE 04 41 00 50 01"));
}

TEST(Lts, RefusesHardwareThatCountsInOtherSteps) {
    Rig rig = Rig::of("thorlabs-lts, hardware: 2");
    EXPECT_THAT(rig.failure(rig.make(entry("thorlabs-lts, stage: LTS150")).connect()).what(), HasSubstr("version 2"));
}

TEST(Kpz101, SendsTheManualsExample) {
    Rig rig = Rig::of("thorlabs-kpz101");
    rig.run(axis_of<Voltage>(rig.connect(entry("thorlabs-kpz101"))).move_to(70_V));
    EXPECT_THAT(wire_of(rig), HasSubstr("43 06 04 00 D0 01 01 00 77 77"));
}

TEST(Mff101, GetsARealUnitsReplyAndHasOnlyTwoPositions) {
    Rig rig = Rig::of("thorlabs-mff101");
    const Setting position = rig.connect(entry("thorlabs-mff101")).settings.at(0);
    rig.run(position.write(2));
    EXPECT_EQ(rig.run(position.read()), 2);
    EXPECT_THAT(wire_of(rig), AllOf(HasSubstr("6A 04 01 02 50 01"), HasSubstr("2A 04 06 00 81 50 01 00 02 00 00 90")));
    EXPECT_EQ(rig.failure(position.write(1.5)).cause(), Cause::out_of_range);
    rig.control("set it jammed on");
    EXPECT_THAT(rig.failure(position.write(1)).what(), HasSubstr("does not reach"));
    EXPECT_THAT(rig.failure(position.read()).what(), HasSubstr("between"));
}

TEST(Ksc101, LeavesAnotherModeClosedAndStaysClosedAfterARefusal) {
    Rig rig = Rig::of("thorlabs-ksc101");
    rig.control("set it mode auto");
    LightGate& shutter = *rig.connect(entry("thorlabs-ksc101")).shutter;
    EXPECT_EQ(rig.state("mode"), 1);
    rig.control("set it key off");
    EXPECT_THAT(rig.failure(shutter.set_lit(true)).what(), HasSubstr("Turn its key"));
    EXPECT_FALSE(rig.run(shutter.lit()));
    rig.control("set it key on");
    EXPECT_FALSE(rig.run(shutter.lit()));
    EXPECT_TRUE(rig.events("light_on").empty());
    rig.run(shutter.set_lit(true));
    EXPECT_THAT(wire_of(rig), HasSubstr("CB 04 01 01 50 01"));
    rig.control("set it stuck on");
    EXPECT_THAT(rig.failure(shutter.set_lit(false)).what(), HasSubstr("does not close"));
}

}  // namespace
}  // namespace lightbench::testing
