#include "drivers/nkt/interbus_codec.hpp"
#include "drivers/nkt/module.hpp"
#include "tests/drivers/rig.hpp"

namespace lightbench::testing {
namespace {

namespace interbus = drivers::interbus;
using interbus::Type;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

const std::string laser_entry = "{driver: nkt-superk, port: virtual:it}";
const std::string select_entry = "{driver: nkt-select, port: virtual:it}";

TEST(Interbus, MatchesTheManualsExamples) {
    const std::vector<std::pair<interbus::Telegram, std::string>> examples{
        {{0x0F, 0xA2, Type::write, 0x30, hex("03")}, "0D 0F A2 05 30 03 BC E1 0A"},
        {{0xA2, 0x0F, Type::ack, 0x30}, "0D A2 0F 03 30 48 2F 0A"},
        {{0x0A, 0xA2, Type::write, 0x23, hex("88 13")}, "0D 5E 4A A2 05 23 88 13 3B 55 0A"},
        {{0xA2, 0x0A, Type::ack, 0x23}, "0D A2 5E 4A 03 23 81 8D 0A"},
        {{0x0A, 0xA2, Type::read, 0x11}, "0D 5E 4A A2 04 11 75 83 0A"},
        {{0xA2, 0x0A, Type::datagram, 0x11, hex("5E 91")}, "0D A2 5E 4A 08 11 5E 9E 91 63 7E 0A"},
        {{0x0A, 0x42, Type::write, 0x32, hex("0D")}, "0D 5E 4A 42 05 32 5E 4D 9C F0 0A"},
        {{0x0F, 0xA2, Type::read, 0x61}, "0D 0F A2 04 61 B7 51 0A"},
        {{0xA2, 0x0F, Type::datagram, 0x61, hex("88 00")}, "0D A2 0F 08 61 88 00 B4 38 0A"},
        {{0x0F, 0xA2, Type::write, 0x30, hex("00")}, "0D 0F A2 05 30 00 8C 82 0A"},
        {{0xA2, 0x0F, Type::datagram, 0x32, hex("00 02")}, "0D A2 0F 08 32 00 02 01 D5 0A"},
        {{0x0F, 0xA2, Type::write, 0x36, hex("0A")}, "0D 0F A2 05 36 5E 4A 87 6E 0A"},
        {{0x0F, 0xA2, Type::write, 0x37, hex("73 00")}, "0D 0F A2 05 37 73 00 5E 4A 9E 0A"},
        {{0x11, 0xA2, Type::write, 0x34, hex("01")}, "0D 11 A2 05 34 01 9B 95 0A"},
        {{0x10, 0xA2, Type::write, 0x90, hex("E0 A7 09 00")}, "0D 10 A2 05 90 E0 A7 09 00 FB AD 0A"},
        {{0x10, 0xA2, Type::write, 0xB0, hex("E8 03")}, "0D 10 A2 05 B0 E8 03 9F A1 0A"},
    };
    for (const auto& [telegram, bytes] : examples) {
        EXPECT_EQ(interbus::encode(telegram), hex(bytes));
        EXPECT_EQ(interbus::decode(hex(bytes)), telegram) << bytes;
    }
}

TEST(Interbus, NoFlippedBitGivesAnotherTelegram) {
    const std::string frame = hex("0D A2 5E 4A 08 11 5E 9E 91 63 7E 0A");
    for (std::size_t bit = 0; bit < 8 * frame.size(); ++bit) {
        std::string received = frame;
        received[bit / 8] ^= static_cast<char>(1 << bit % 8);
        const auto taken = interbus::take_frame(received);
        EXPECT_FALSE(taken && interbus::decode(*taken)) << bit;
    }
}

TEST(SuperK, SetsTheLevelThatItsModeUses) {
    Rig rig = Rig::of("nkt-superk");
    const drivers::Setting power = rig.connect(laser_entry).source->power();
    rig.control("set it mode current");
    rig.run(power.write(0.115));
    EXPECT_DOUBLE_EQ(rig.state("power"), 0.115);
}

TEST(SuperK, ResetsItsInterlockOnlyOnRequest) {
    Rig rig = Rig::of("nkt-superk");
    drivers::LightSource& laser = *rig.connect(laser_entry).source;
    rig.control("set it interlock open");
    EXPECT_THAT(rig.failure(laser.set_lit(true)).what(), HasSubstr("door"));
    EXPECT_THAT(rig.failure(laser.reset_interlock()).what(), HasSubstr("door"));
    rig.control("set it interlock closed");
    EXPECT_THAT(rig.failure(laser.set_lit(true)).what(), HasSubstr("reset"));
    rig.run(laser.reset_interlock());
    rig.run(laser.set_lit(true));
    EXPECT_TRUE(rig.state("lit"));
}

TEST(SuperK, ItsWatchdogIsFedByPollingAndKeepsRealTime) {
    Rig rig = Rig::of("nkt-superk");
    drivers::LightSource& laser = *rig.connect(laser_entry).source;
    ASSERT_TRUE(rig.run(laser.arm_watchdog(1_s)));
    rig.run(laser.set_lit(true));
    rig.run(sleep_for(300_ms));
    const Duration fed = monotonic_now();
    EXPECT_TRUE(rig.run(laser.lit()));
    rig.until([&] { return rig.state("lit") == 0; });
    EXPECT_EQ(rig.events("light_off").at(0).detail, "watchdog");
    EXPECT_GE(rig.events("light_off").at(0).time - fed, 1_s);
}

TEST(SuperK, GoesDarkWhileTheFilterWaitsForALostReply) {
    Rig rig = Rig::of("nkt-superk");
    drivers::LightSource& laser = *rig.connect("{driver: nkt-superk, port: virtual:it, timeout: 5 s}").source;
    drivers::TunableFilter& filter = *rig.connect(select_entry).filter;
    rig.run(laser.set_lit(true));
    rig.control("drop it");
    const Job waiting = rig.start(filter.lines());
    rig.until([&] { return rig.state("faults") == 1; });
    const Duration asked = monotonic_now();
    rig.run(laser.set_lit(false));
    EXPECT_LT(rig.events("light_off").at(0).time - asked, 200_ms);
    rig.run(waiting.result());
}

TEST(SuperK, ALostOffCommandIsRepeatedInTime) {
    Rig rig = Rig::of("nkt-superk");
    drivers::LightSource& laser = *rig.connect(laser_entry).source;
    rig.run(laser.set_lit(true));
    rig.control("deaf it");
    const Duration asked = monotonic_now();
    rig.run(laser.set_lit(false));
    EXPECT_LT(rig.events("light_off").at(0).time - asked, 200_ms);
}

TEST(SuperK, AnAbortDuringWarmUpLeavesItDark) {
    Rig rig("{time_factor: 100, instruments: {it: {emulate: nkt-superk}}}");
    drivers::LightSource& laser = *rig.connect(laser_entry).source;
    const Job warming = rig.start(laser.set_lit(true));
    rig.run(sleep_for(30_ms));
    rig.run(laser.set_lit(false));
    EXPECT_EQ(rig.failure(warming.result()).cause(), Cause::cancelled);
    EXPECT_FALSE(rig.run(laser.lit()));
    EXPECT_TRUE(rig.events("light_on").empty());
}

TEST(SuperK, OnlyTheGuardianOpensAPortThatIsInUse) {
    Rig rig = Rig::of("nkt-superk");
    rig.run(rig.connect(laser_entry).source->set_lit(true));
    rig.context().links.clear();
    EXPECT_EQ(rig.failure(rig.make(laser_entry).connect()).cause(), Cause::busy);
    rig.context().links.clear();
    rig.context().take_over = true;
    rig.run(rig.connect(laser_entry).source->set_lit(false));
    EXPECT_FALSE(rig.state("lit"));
}

TEST(Select, SwitchesCrystalWithRfOffAndRestoresIt) {
    Rig rig = Rig::of("nkt-superk");
    drivers::TunableFilter& filter = *rig.connect(select_entry).filter;
    rig.run(filter.set_lines({{525_nm}, {627.5_nm}}));
    rig.run(filter.set_passing(true));
    rig.run(filter.set_lines({{900_nm}}));
    EXPECT_EQ(rig.state("crystal"), 2);
    EXPECT_EQ(rig.state("rf"), 1);
    EXPECT_EQ(rig.state("amplitude1"), 0);
    EXPECT_THAT(rig.failure(filter.set_lines({{500_nm}, {900_nm}})).what(), HasSubstr("no one crystal"));
}

TEST(Select, CanBeKeptToOneCrystal) {
    Rig rig = Rig::of("nkt-superk");
    drivers::TunableFilter& filter = *rig.connect("{driver: nkt-select, port: virtual:it, crystal: 1}").filter;
    EXPECT_EQ(rig.failure(filter.set_lines({{900_nm}})).cause(), Cause::out_of_range);
}

TEST(Select, TheEmulatorRecordsASwitchWithRfOn) {
    Rig rig = Rig::of("nkt-superk");
    rig.run(rig.connect(select_entry).filter->set_passing(true));
    const drivers::nkt::Module select(
        std::static_pointer_cast<drivers::Link>(rig.context().links.begin()->second.lock()), 0x11);
    rig.run(select.write(0x34, 1, 1));
    EXPECT_THAT(rig.breaches(), ElementsAre("the crystal was switched with RF on"));
}

}  // namespace
}  // namespace lightbench::testing
