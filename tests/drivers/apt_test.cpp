#include "drivers/thorlabs/apt_codec.hpp"
#include "tests/drivers/patience.hpp"
#include "tests/drivers/rig.hpp"

namespace lightbench::testing {
namespace {

namespace apt = drivers::apt;
using apt::Id;
using drivers::little_endian;
using ::testing::HasSubstr;

const std::string k10cr1_entry = "{driver: thorlabs-k10cr1, port: virtual:it}";
const std::string bsc203_entry = "{driver: thorlabs-bsc203, stage: NanoMax-300, port: virtual:it}";

TEST(Apt, MatchesTheManualsExamples) {
    const std::vector<std::pair<apt::Message, std::string>> examples{
        {apt::short_message(Id::set_enable, 0x22, 1), "10 02 01 01 22 01"},
        {apt::short_message(Id::home, 0x22), "43 04 01 00 22 01"},
        {{Id::homed, apt::host, 0x22, 1}, "44 04 01 00 01 22"},
        {apt::long_message(Id::move_absolute, 0x22, little_endian(200000, 4)), "53 04 06 00 A2 01 01 00 40 0D 03 00"},
        {{Id::request_bay, apt::rack}, "60 00 00 00 11 01"},
        {apt::long_message(Id::move_absolute, 0x50, little_endian(34555, 4)), "53 04 06 00 D0 01 01 00 FB 86 00 00"},
        {apt::long_message(Id::set_piezo_voltage, 0x50, little_endian(30583, 2)), "43 06 04 00 D0 01 01 00 77 77"},
        {apt::long_message(Id::move_relative, 0x22, little_endian(-8192, 4)), "48 04 06 00 A2 01 01 00 00 E0 FF FF"},
        {apt::short_message(Id::stop, 0x21, 2), "65 04 01 02 21 01"},
    };
    for (const auto& [message, bytes] : examples) {
        EXPECT_EQ(apt::encode(message), hex(bytes));
        std::string received = hex("00 " + bytes + " 00");
        EXPECT_EQ(apt::decode(apt::take_message(received).value_or("")), message) << bytes;
    }
}

TEST(Apt, ReadsTheManualsInfoReply) {
    std::string reply = hex("06 00 54 00 81 22 89 53 9A 05 49 4F 4E 30 30 31 20 00 2C 00 02 01 39 00");
    EXPECT_FALSE(apt::take_message(reply));
    reply.resize(90);
    const apt::Info info = apt::info_of(apt::decode(apt::take_message(reply).value()));
    EXPECT_EQ(info.serial, 94000009);
    EXPECT_EQ(info.model, "ION001");
    EXPECT_EQ(info.firmware, "57.1.2");
}

TEST(AptMotor, HomesAndMovesWithNoEndMessages) {
    Rig rig = Rig::of("thorlabs-k10cr1");
    rig.control("set it end_messages off");
    auto& axis = axis_of<Angle>(rig.connect(k10cr1_entry));
    EXPECT_THAT(rig.failure(axis.move_to(45_deg)).what(), HasSubstr("not homed"));
    rig.run(axis.home());
    rig.run(axis.move_to(45_deg));
    EXPECT_NEAR(rig.state("angle"), (45_deg).si(), 1e-6);
}

TEST(AptMotor, RepeatsAMoveThatWasNeverHeard) {
    Rig rig = Rig::of("thorlabs-k10cr1, homed: true");
    auto& axis = axis_of<Angle>(rig.connect("{driver: thorlabs-k10cr1, port: virtual:it, " + timeout_of(30_ms) + "}"));
    rig.control("deaf it chance=20%");
    for (int step = 1; rig.state("faults") < 6; ++step) {
        rig.run(axis.move_to(step * 1_deg));
        EXPECT_NEAR(rig.state("angle"), (step * 1_deg).si(), 1e-6);
    }
}

TEST(AptMotor, ReadsTheTrueAngleFarFromItsTarget) {
    Rig rig("{instruments: {it: {emulate: thorlabs-k10cr1, homed: true}}}");
    auto& axis = axis_of<Angle>(rig.connect(k10cr1_entry));
    const Job move = rig.start(axis.move_to(350_deg));
    rig.until([&] { return rig.state("angle") > (2_deg).si(); });
    rig.run(axis.halt());
    EXPECT_NEAR(rig.run(axis.position()).si(), rig.state("angle"), 1e-6);
    rig.until([&] { return move.done(); });
}

TEST(AptMotor, WaitsForAWholeTurnThatIsSlowToStart) {
    Rig rig = Rig::of("thorlabs-k10cr1, homed: true");
    auto& axis = axis_of<Angle>(rig.connect(k10cr1_entry));
    rig.control("set it slow_start on");
    for (const Angle target : {360_deg, 0_deg}) {
        rig.run(axis.move_to(target));
        EXPECT_NEAR(rig.state("angle"), target.si(), 1e-6);
    }
}

TEST(AptMotor, SaysWhereAJammedStageStopped) {
    Rig rig = Rig::of("thorlabs-kdc101, homed: true");
    auto& axis = axis_of<Length>(rig.connect("{driver: thorlabs-kdc101, stage: Z825, port: virtual:it}"));
    rig.control("set it jammed on");
    EXPECT_THAT(rig.failure(axis.move_to(10_mm)).what(), HasSubstr("stopped 4.9999"));
}

TEST(AptMotor, ReportsAFaultDuringAMove) {
    Rig rig("{instruments: {it: {emulate: thorlabs-k10cr1, homed: true}}}");
    const Job move = rig.start(axis_of<Angle>(rig.connect(k10cr1_entry)).move_to(180_deg));
    rig.until([&] { return rig.state("moving") != 0; });
    rig.control("set it fault overheated");
    EXPECT_THAT(rig.failure(move.result()).what(), HasSubstr("overheated"));
}

TEST(AptMotor, TakesTheTimeThatItPredicts) {
    Rig rig("{instruments: {it: {emulate: thorlabs-bsc203, homed: true}}}");
    auto& axis = axis_of<Length>(rig.connect(bsc203_entry));
    const Duration start = monotonic_now();
    rig.run(axis.move_to(40_um));
    EXPECT_GT(monotonic_now() - start, axis.move_time(40_um) * 0.9);
    EXPECT_NEAR(axis.move_time(40_um).si(), 0.2, 0.01);
}

TEST(AptMotor, TheAxesOfARackMoveTogether) {
    Rig rig("{time_factor: 0.2, instruments: {it: {emulate: thorlabs-bsc203, homed: true}}}");
    const drivers::Parts parts = rig.connect(bsc203_entry);
    std::vector<Task<>> moves;
    moves.reserve(3);
    for (int index = 0; index < 3; ++index) moves.push_back(axis_of<Length>(parts, index).move_to((index + 1) * 1_mm));
    const Job all = rig.start(together(std::move(moves)));
    rig.until([&] { return rig.state("x_moving") + rig.state("y_moving") + rig.state("z_moving") == 3; });
    rig.run(all.result());
    EXPECT_DOUBLE_EQ(rig.state("x"), 1e-3);
    EXPECT_DOUBLE_EQ(rig.state("y"), 2e-3);
    EXPECT_DOUBLE_EQ(rig.state("z"), 3e-3);
}

TEST(AptMotor, TheControllerTakesUpPlayUnlessToldNotTo) {
    for (const auto& [backlash, error] : {std::pair("10 um", 0.0), std::pair("0 um", 2e-6)}) {
        Rig rig = Rig::of("thorlabs-bsc203, homed: true, play: 2 um");
        auto& axis =
            axis_of<Length>(rig.connect("{driver: thorlabs-bsc203, stage: NanoMax-300, port: virtual:it, backlash: " +
                                        std::string(backlash) + "}"));
        rig.run(axis.move_to(2_mm));
        rig.run(axis.move_to(1_mm));
        EXPECT_NEAR(rig.state("x") - 1e-3, error, 1e-9);
    }
}

TEST(AptMotor, RefusesAnotherModel) {
    Rig rig = Rig::of("thorlabs-kdc101");
    EXPECT_THAT(rig.failure(rig.make(k10cr1_entry).connect()).what(), HasSubstr("holds a KDC101"));
}

}  // namespace
}  // namespace lightbench::testing
