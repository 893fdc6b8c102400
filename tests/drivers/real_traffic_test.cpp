// Replies that users have posted from real instruments, and the oddities that they have reported.
#include <fcntl.h>

#include <cmath>

#include "common/descriptor.hpp"
#include "drivers/checkup/discover.hpp"
#include "drivers/crystal_technology/aotf_codec.hpp"
#include "drivers/fianium/fianium_codec.hpp"
#include "drivers/thorlabs/apt_codec.hpp"
#include "drivers/thorlabs/text_codecs.hpp"
#include "drivers/ti/dlpc900_codec.hpp"
#include "tests/drivers/patience.hpp"
#include "tests/drivers/rig.hpp"

namespace lightbench::testing {
namespace {

using namespace drivers;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

/// An instrument that shares nothing with the emulators: it gives a fixed reply to each request that it knows.
class Recital {
public:
    using Replies = std::map<std::string, std::string>;

    Recital(const std::string& driver, Replies known) : replies(std::move(known)) {
        ::unlockpt(near_end_.get());
        const std::string port = ::ptsname(near_end_.get());
        far_end_ = Descriptor::open(port, O_RDWR | O_NOCTTY);
        answering_ = rig.start(answer());
        device = &rig.make("{driver: " + driver + ", port: " + port + "}");
        identity = rig.run(device->connect());
    }
    Recital(Recital&&) = delete;
    ~Recital() {
        answering_->cancel();
        rig.run(answering_->wait(1_s));
    }

    Replies replies;
    Rig rig{"instruments: {}"};
    Device* device;
    Identity identity;

private:
    Task<> answer() {
        for (std::string heard;; co_await sleep_for(1_ms)) {
            for (char byte = 0; ::read(near_end_.get(), &byte, 1) == 1;) {
                heard += byte;
                for (const auto& [request, reply] : replies) {
                    if (heard.ends_with(request)) std::ignore = ::write(near_end_.get(), reply.data(), reply.size());
                }
            }
        }
    }

    Descriptor near_end_ = Descriptor::open("/dev/ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK);
    Descriptor far_end_;
    std::optional<Job> answering_;
};

TEST(RealTraffic, Pm100SensorsInBothLayouts) {
    for (const auto& [sensor, tunes] : {std::pair("S130C,210921324,21-SEP-2021,1,3,33", true),
                                        {R"("S130C","210921324","21-SEP-2021",1,3,2147484069)", true},
                                        // The same without bit 2. Bit 5, which the old layout has for that, is set.
                                        {R"("S130C","210921324","21-SEP-2021",1,3,2147484065)", false}}) {
        Recital it("thorlabs-pm100", {{"*IDN?\n", "Thorlabs,PM100D2,P1,1.0\n"},
                                      {"SYST:SENS:IDN?\n", sensor + std::string("\n")},
                                      {"SYST:ERR?\n", "0,\"No error\"\n"},
                                      {"COUN?\n", "1\n"},
                                      {"MIN\n", "400\n"},
                                      {"MAX\n", "1100\n"},
                                      {"POW?\n", "INFINITY\n"}});
        EXPECT_EQ(it.device->parts().settings.back().name == "wavelength", tunes) << sensor;
        EXPECT_THAT(it.rig.failure(it.device->parts().meter->read_channels()).what(), HasSubstr("over range"));
    }
}

TEST(RealTraffic, Ell14) {
    Recital it("thorlabs-ell14", {{"0gv", "0GV64\r\n"}, {"0in", "0IN0E1140112420251801016800023000\r\n"}});
    EXPECT_EQ(it.identity.serial, "11401124");
    auto& axis = axis_of<Angle>(it.device->parts());
    it.replies["0gp"] = "0POFFFDD74B\r\n";
    EXPECT_NEAR(it.rig.run(axis.position()) / 1_deg, 4.69, 0.005);
    it.replies["0gp"] = "0POFFFFFFFB\r\n";
    EXPECT_NEAR(it.rig.run(axis.position()) / 1_deg, -0.0126, 1e-4);
    it.replies["0ma00000000"] = "0GS09\r\n0POFFFFFFFB\r\n";
    it.rig.run(axis.move_to(0_deg));
}

TEST(RealTraffic, Mdt693b) {
    Recital it("thorlabs-mdt693b", {{"id?\r", "Firmware Version: 1.17\rSerial#:1\r>"},
                                    {"vlimit?\r", "vlimit?\r[ 150]\r>"},
                                    {"xvoltage?\r", "xvoltage?\r[  5.07]\r>"}});
    EXPECT_EQ(axis_of<Voltage>(it.device->parts()).travel().high, 150_V);
    EXPECT_NEAR(it.rig.run(axis_of<Voltage>(it.device->parts()).position()) / 1_V, 5.07, 1e-9);
}

TEST(RealTraffic, Sc10) {
    const Recital it("thorlabs-sc10", {{"id?\r", "id?\rTHORLABS SC10 VERSION 1.0\r> "}, {"mode?\r", "mode?\r1\r> "}});
    EXPECT_EQ(it.identity.firmware, "1.0");
}

TEST(RealTraffic, NewportAndFianium) {
    EXPECT_EQ(decimal("5E-9"), 5e-9);
    EXPECT_EQ(decimal("+.75E-9"), 0.75e-9);
    EXPECT_EQ(whole_number("0800"), 800);
    EXPECT_EQ(fianium::serial_number("j927"), "927");
    EXPECT_EQ(fianium::terse_value("s1300", 's'), 1300);
    EXPECT_EQ(fianium::dac("q0,0"), 0);
    EXPECT_EQ(fianium::alarms("a0"), "");
}

TEST(RealTraffic, CrystalTechnologysPromptBeforeItsValue) {
    namespace aotf = crystal_technology;
    std::string received = "dds f 0\r\n* Channel 0 profile 0 frequency 8.278661e+07Hz (Ftw 888914432)\r\n";
    EXPECT_TRUE(aotf::echoes(aotf::take_reply(received).value(), "dds f 0"));
    EXPECT_NEAR(aotf::frequency(aotf::take_reply(received).value()).value(), 82.78661, 1e-5);
}

TEST(RealTraffic, Apt) {
    std::string received =
        hex("64 04 0E 00 81 50 01 00 68 AA A0 01 00 00 00 00 30 00 00 80"
            " 2A 04 06 00 81 50 01 00 02 00 00 90");
    const apt::Message k10cr1 = apt::decode(apt::take_message(received).value());
    EXPECT_EQ(k10cr1.id, apt::Id::move_completed);
    EXPECT_NEAR(read_little_endian<std::int32_t>(k10cr1.data, 2) / (409600 / 3.0), 199.9995, 1e-4);
    EXPECT_FALSE(apt::is_busy(read_little_endian<std::uint32_t>(k10cr1.data, 10), true));
    const apt::Message mff101 = apt::decode(apt::take_message(received).value());
    EXPECT_EQ(mff101.id, apt::next(apt::Id::request_status_bits));
    EXPECT_EQ(read_little_endian<std::uint32_t>(mff101.data, 2) & apt::status::hard_limits, 2);
}

const std::string nanomax = "{driver: thorlabs-bsc203, stage: NanoMax-300, port: virtual:it";

TEST(AptOddities, AreHarmless) {
    for (const std::string oddity : {"source zero", "source rack", "reads_disabled on", "jog_bits on", "both_ways on",
                                     "rounds on", "loop closed"}) {
        SCOPED_TRACE(oddity);
        Rig rig = Rig::of("thorlabs-bsc203");
        rig.control("set it " + oddity);
        const Parts parts = rig.connect(nanomax + ", speed: 1.37 mm/s}");
        auto& axis = axis_of<Length>(parts, 1);
        rig.run(axis.home());
        for (const Length target : {3_mm, 1_mm}) {
            rig.run(axis.move_to(target));
            EXPECT_NEAR(rig.state("y"), target.si(), 1e-9);
        }
        EXPECT_NEAR(rig.run(parts.settings.at(1).read()), rig.state("y_speed"), 1e-7);
        rig.run(axis.halt());
    }
}

TEST(AptOddities, AChannelThatReallyStaysDisabledIsNamedAsTheCause) {
    Rig rig = Rig::of("thorlabs-k10cr1, homed: on");
    rig.control("set it reads_disabled on");
    rig.control("set it disabled on");
    auto& axis = axis_of<Angle>(rig.connect("{driver: thorlabs-k10cr1, port: virtual:it}"));
    EXPECT_THAT(rig.failure(axis.move_to(10_deg)).what(), HasSubstr("stays disabled"));
}

TEST(AptOddities, ARackMayGiveNoSerialNumberOfItsOwn) {
    Rig rig = Rig::of("thorlabs-bsc203, serial: 70000000");
    EXPECT_EQ(rig.run(rig.make(nanomax + ", serial: 70394124}").connect()).serial, "70394124");
    EXPECT_THAT(rig.failure(rig.make(nanomax + ", serial: 27000001}").connect()).what(), HasSubstr("not \"27000001"));
}

TEST(AptMotor, GetsItsCurrentAndGains) {
    Rig rig("instruments: {it: {emulate: thorlabs-bsc203}, servo: {emulate: thorlabs-kdc101, stage: PRM1Z8}}");
    rig.connect(nanomax + "}");
    rig.connect("{driver: thorlabs-kdc101, stage: PRM1Z8, port: virtual:servo}");
    EXPECT_EQ(rig.state("z_rest_current"), 15);
    EXPECT_EQ(rig.state("proportional_gain", "servo"), 850);
}

TEST(AptMotor, HomesADrv208OnlyOnceItIsNamed) {
    Rig rig = Rig::of("thorlabs-bsc203, actuator: DRV208");
    EXPECT_THAT(rig.failure(axis_of<Length>(rig.connect(nanomax + "}")).home()).what(), HasSubstr("'actuator'"));
    rig.run(axis_of<Length>(rig.connect(nanomax + ", actuator: DRV208}")).home());
    EXPECT_TRUE(rig.state("x_homed"));
}

TEST(Discover, NeverTakesARackForASingleUnit) {
    Rig rig = Rig::of("thorlabs-bpc303");
    EXPECT_EQ(rig.run(discover(rig.context(), {"virtual:it"})).at(0).driver, "thorlabs-bpc303");
}

TEST(Bpc303, AsksForATravelThatTheControllerDoesNotKnow) {
    Rig rig = Rig::of("thorlabs-bpc303, knows_travel: off, homed: on");
    const std::string entry = "{driver: thorlabs-bpc303, loop: closed, port: virtual:it";
    EXPECT_THAT(rig.failure(rig.make(entry + "}").connect()).what(), HasSubstr("travel: 20 um"));
    rig.run(axis_of<Length>(rig.connect(entry + ", travel: 20 um}")).move_to(5_um));
    EXPECT_NEAR(rig.state("x"), 5e-6, 1e-9);
}

TEST(Ell14, RestsBetweenMovesAndRepeatsOneThatStalls) {
    Rig rig("instruments: {it: {emulate: thorlabs-ell14}}");
    auto& axis = axis_of<Angle>(rig.connect("{driver: thorlabs-ell14, port: virtual:it}"));
    for (const Angle target : {10_deg, 20_deg}) rig.run(axis.move_to(target));
    rig.control("set it stalls once");
    const Duration began = monotonic_now();
    rig.run(axis.move_to(30_deg));
    EXPECT_GT(monotonic_now() - began, 500_ms);
    EXPECT_NEAR(rig.state("angle"), (30_deg).si(), 1e-4);
}

TEST(Ell14, ReachesAWholeTurnFromBelowAndReportsASwingToZero) {
    Rig rig = Rig::of("thorlabs-ell14");
    auto& axis = axis_of<Angle>(rig.connect("{driver: thorlabs-ell14, port: virtual:it}"));
    rig.run(axis.move_to(360_deg));
    EXPECT_NEAR(rig.state("angle"), (360_deg).si(), 1e-4);
    rig.run(axis.move_to(100_deg));
    rig.control("set it strays once");
    EXPECT_THAT(rig.failure(axis.move_to(120_deg)).what(), HasSubstr("strayed 120 deg"));
}

TEST(Select, UsesEachCrystalsOwnRfDriverAndTurnsBothOff) {
    Rig rig = Rig::of("nkt-superk, rf_drivers: 2");
    // The search for a second driver waits in proportion to the link's speed, and an emulator's is uneven.
    rig.control("delay it chance=100% " + delay_of(4_ms));
    TunableFilter& filter = *rig.connect("{driver: nkt-select, port: virtual:it}").filter;
    rig.control("heal it");
    const auto rf = [&] { return std::vector{rig.state("rf"), rig.state("second_rf")}; };
    rig.control("set it second_rf on");
    EXPECT_TRUE(rig.run(filter.passing()));
    rig.run(filter.set_lines({{500_nm}}));
    rig.run(filter.set_passing(true));
    EXPECT_THAT(rf(), ElementsAre(1, 0));
    rig.run(filter.set_lines({{900_nm}}));
    EXPECT_THAT(rf(), ElementsAre(0, 1));
    EXPECT_NEAR(rig.run(filter.lines()).at(0).wavelength / 1_nm, 900, 1e-6);
    rig.run(filter.set_passing(false));
    EXPECT_THAT(rf(), ElementsAre(0, 0));
}

TEST(Select, FindsAndTurnsOffASecondRfDriverWhateverIsLost) {
    Rig rig = Rig::of("nkt-superk, rf_drivers: 2");
    rig.control("delay it chance=100% " + delay_of(4_ms));
    rig.control("set it deaf_rf second_once");
    TunableFilter& filter = *rig.connect("{driver: nkt-select, port: virtual:it, " + timeout_of(100_ms) + "}").filter;
    rig.control("heal it");
    rig.control("set it second_rf on");
    EXPECT_TRUE(rig.run(filter.passing()));
    rig.control("set it deaf_rf first");
    EXPECT_EQ(rig.failure(filter.set_passing(false)).cause(), Cause::timeout);
    EXPECT_EQ(rig.state("second_rf"), 0);
}

TEST(Dlpc900Codec, SkipsWhatIsLeftInAReport) {
    std::string received =
        hex("C0 01 01 00 07") + std::string(59, '\x41') + hex("C0 02 00 00") + std::string(60, '\x41');
    EXPECT_EQ(dlpc900::take_reply(received), hex("C0 01 01 00 07"));
    EXPECT_EQ(dlpc900::take_reply(received), hex("C0 02 00 00"));
    EXPECT_EQ(received, "");
}

}  // namespace
}  // namespace lightbench::testing
