#include <fcntl.h>
#include <termios.h>

#include "common/descriptor.hpp"
#include "drivers/crystal_technology/aotf_codec.hpp"
#include "drivers/fianium/fianium_codec.hpp"
#include "drivers/scpi/scpi_codec.hpp"
#include "drivers/thorlabs/text_codecs.hpp"
#include "drivers/transport/link.hpp"
#include "tests/drivers/patience.hpp"
#include "tests/drivers/rig.hpp"

namespace lightbench::testing {
namespace {

using namespace drivers;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

const std::string whitelase = "{driver: fianium-whitelase, most_dac: 2000, port: virtual:it}";
const std::string sc10_entry = "{driver: thorlabs-sc10, port: virtual:it}";

TEST(TextCodecs, ReadNumbersAsRealMetersWriteThem) {
    for (const char* wrong : {"", "nan", "inf", "1,5", "1.5 W", "0x10", "1e999"}) EXPECT_FALSE(decimal(wrong)) << wrong;
    EXPECT_EQ(scpi::queued_error(R"(+0,"No error")"), "");
    EXPECT_EQ(scpi::nameplate("Thorlabs,PM100D,P0027168,2.7.0")->serial, "P0027168");
    EXPECT_FALSE(scpi::nameplate("S121C,14081201,12-Aug-2014,1,18,289"));
}

TEST(TextCodecs, EscapeAsThePrologixManualShows) {
    EXPECT_EQ(escaped_for_prologix(hex("00 01 02 0D 03 0A 04 1B 05 2B 06")),
              hex("00 01 02 1B 0D 03 1B 0A 04 1B 1B 05 1B 2B 06"));
}

TEST(TextCodecs, ReadBothOfFianiumsStyles) {
    std::string received = "Command>" + hex("4E 6F 20 61 6C 61 72 6D 73 0A 0D") + "Command>";
    EXPECT_EQ(fianium::alarms(fianium::take_reply(received).value()), "");
    EXPECT_EQ(fianium::firmware("vIssue 5.17 20th February 2012"), "Issue 5.17 20th February 2012");
    for (const char* reply : {"q12", "q0,12", "Puma drive is 3, DAC is 12", "DAC Level = 12"})
        EXPECT_EQ(fianium::dac(reply), 12) << reply;
    EXPECT_EQ(fianium::under_usb_control("Pot controlled open loop mode"), false);
    EXPECT_FALSE(fianium::dac("Command error"));
}

TEST(TextCodecs, ReadCrystalTechnologysExamples) {
    namespace aotf = crystal_technology;
    std::string received =
        "* dds a * 0\r\n* " + hex("64 64 73 20 61 20 30 0D 0A 43 68 61 6E 6E 65 6C 20 30 20 40 20 30 0D 0A 2A 20");
    EXPECT_TRUE(aotf::echoes(aotf::take_reply(received).value(), "dds a * 0"));
    EXPECT_EQ(aotf::channel_value(aotf::take_reply(received).value()), 0);
    EXPECT_NEAR(*aotf::frequency("Channel 0 profile 0 frequency 8.800000e+07Hz (Ftw 944892816)"), 88, 2e-6);
    EXPECT_NEAR(*aotf::frequency("frequency 1.234560e+08Hz(Ftw 1325598706)"), 123.456, 1e-7);
    EXPECT_EQ(aotf::tuning_coefficient("Tuning Polynomial Coefficient 0 is 3.531000e+02"), 353.1);
}

TEST(TextCodecs, ReadThorlabsExamples) {
    const auto info = elliptec::info_of(*elliptec::parse("0IN0E1140050920201501016800023000"));
    EXPECT_EQ(info->serial, "11400509");
    EXPECT_EQ(info->pulses, 143360);
    EXPECT_EQ(elliptec::move_command('A', 8192), "Ama00002000");
    EXPECT_EQ(elliptec::parse("APO00002000")->number, 8192);
    EXPECT_EQ(elliptec::parse("0POFFFFF072")->number, -3982);
    EXPECT_FALSE(elliptec::parse("0PO0002000"));

    std::string received = "xvoltage?\r*[  24.8]\r**[ 100]\r";
    EXPECT_EQ(mdt693::volts(mdt693::take_reply(received).value()), 24.8);
    EXPECT_EQ(mdt693::voltage_limit(mdt693::take_reply(received).value()), 100);
    EXPECT_EQ(mdt693::voltage_limit("[2]"), 150);
}

TEST(WhiteLase, NeverPumpsWithoutASeedOrUnderAnAlarm) {
    Rig rig = Rig::of("fianium-whitelase");
    LightSource& laser = *rig.connect(whitelase).source;
    rig.run(laser.power().write(0.5));
    rig.control("set it seed off");
    EXPECT_THAT(rig.failure(laser.set_lit(true)).what(), HasSubstr("no seed"));
    rig.control("set it seed on");
    rig.run(laser.set_lit(true));
    rig.control("set it alarm on");
    EXPECT_THAT(rig.run(laser.interlock()).cause, HasSubstr("alarm"));
    rig.run(laser.reset_interlock());
    EXPECT_FALSE(rig.state("lit"));
}

TEST(WhiteLase, IsNeverCalledDarkWhileItsKnobRules) {
    Rig rig = Rig::of("fianium-whitelase");
    Device& device = rig.make(whitelase);
    rig.run(device.connect());
    LightSource& laser = *device.parts().source;
    EXPECT_FALSE(laser.goes_dark_on_command());
    rig.control("set it mode knob");
    EXPECT_TRUE(rig.run(laser.lit()));
    EXPECT_THAT(rig.failure(laser.set_lit(false)).what(), HasSubstr("knob"));
    EXPECT_THAT(rig.failure(device.connect()).what(), HasSubstr("key off"));
    rig.control("set it key off");
    rig.run(device.connect());
    rig.control("set it key on");
    EXPECT_FALSE(rig.state("lit"));
}

TEST(Sc10, TogglesOnceWhicheverReplyIsLost) {
    Rig rig = Rig::of("thorlabs-sc10");
    LightGate& shutter = *rig.connect("{driver: thorlabs-sc10, port: virtual:it, " + timeout_of(30_ms) + "}").shutter;
    rig.control("drop it chance=15%");
    for (int change = 1; change <= 16; ++change) {
        rig.run(shutter.set_lit(change % 2 == 1));
        ASSERT_EQ(rig.state("toggles"), change);
    }
}

TEST(Sc10, SaysSoWhenItsBladeSticks) {
    Rig rig = Rig::of("thorlabs-sc10");
    LightGate& shutter = *rig.connect(sc10_entry).shutter;
    rig.run(shutter.set_lit(true));
    rig.control("set it stuck on");
    EXPECT_THAT(rig.failure(shutter.set_lit(false)).what(), HasSubstr("does not close"));
    EXPECT_TRUE(rig.run(shutter.lit()));
}

TEST(Sc10, LeavesAnotherModeWithoutOpening) {
    Rig rig = Rig::of("thorlabs-sc10");
    Device& device = rig.make(sc10_entry);
    rig.run(device.connect());
    rig.run(device.parts().shutter->set_lit(true));
    rig.control("set it mode external");
    rig.until([&] { return rig.state("lit") == 0; });
    rig.run(device.connect());
    EXPECT_FALSE(rig.run(device.parts().shutter->lit()));
    EXPECT_EQ(rig.events("light_on").size(), 1);
    rig.control("set it interlock open");
    EXPECT_THAT(rig.failure(device.parts().shutter->set_lit(true)).what(), HasSubstr("interlock"));
}

TEST(CrystalTechnology, RefusesACurveThatDoesNotFitTheBand) {
    Rig rig = Rig::of("crystal-technology-aotf");
    EXPECT_THAT(
        refusal([&] {
            rig.make(
                "{driver: crystal-technology-aotf, port: virtual:it, band: [400 nm, 700 nm], tuning: [1, 1, 1, 1]}");
        }),
        HasSubstr("bench.yaml:1: the tuning curve"));
}

TEST(Ell14, ReportsAJam) {
    Rig rig = Rig::of("thorlabs-ell14");
    auto& axis = axis_of<Angle>(rig.connect("{driver: thorlabs-ell14, pause: 1 ms, port: virtual:it}"));
    rig.control("set it jammed on");
    EXPECT_THAT(rig.failure(axis.move_to(45_deg)).what(), HasSubstr("mechanical timeout"));
    rig.failure(axis.move_to(350_deg));
    EXPECT_EQ(rig.run(axis.position()), 0_deg);
}

TEST(Gpib, TwoInstrumentsShareABusAndOffIsNotHeldUp) {
    Rig rig(R"(instruments:
  bus: {emulate: prologix}
  it: {emulate: ando-aq4321, behind: bus, gpib: 24}
  meter: {emulate: newport-1830c, behind: bus, gpib: 4, incident: 20 uW})");
    LightSource& laser = *rig.connect("{driver: ando-aq4321, port: virtual:bus, gpib: 24}").source;
    auto& meter = dynamic_cast<PowerMeter&>(*rig.connect("{driver: newport-1830c, port: virtual:bus, gpib: 4}").meter);
    // The laser stays silent for 3 s from here.
    const Job on = rig.start(laser.set_lit(true));
    rig.until([&] { return rig.state("lit") == 1; });
    const Duration asked = monotonic_now();
    const Job off = rig.start(laser.set_lit(false));
    rig.until([&] { return rig.state("lit") == 0; });
    EXPECT_LT(rig.events("light_off").at(0).time - asked, 200_ms);
    EXPECT_NEAR(rig.run(meter.measure()) / 1_mW, 0.02, 1e-9);
    rig.run(off.result());
    EXPECT_EQ(rig.failure(on.result()).cause(), Cause::cancelled);
    EXPECT_EQ(rig.state("eeprom_writes", "bus"), 0);
}

TEST(Ando, RepeatsAnOffThatDidNotTakeAndGoesDarkToBlock) {
    Rig rig(
        "{time_factor: 0.001, instruments: {bus: {emulate: prologix}, it: {emulate: ando-aq4321, behind: bus, gpib: "
        "24}}}");
    const Parts parts = rig.connect("{driver: ando-aq4321, port: virtual:bus, gpib: 24}");
    rig.run(parts.source->set_lit(true));
    rig.run(parts.filter->set_passing(false));
    EXPECT_FALSE(rig.state("lit"));
    rig.run(parts.filter->set_passing(true));
    EXPECT_TRUE(rig.state("lit"));
    rig.control("set it misses_off on");
    rig.run(parts.source->set_lit(false));
    rig.run(parts.filter->set_passing(true));
    EXPECT_FALSE(rig.state("lit"));
    rig.control("set it locked on");
    EXPECT_THAT(rig.failure(parts.source->set_lit(true)).what(), HasSubstr("front panel"));
}

TEST(Newport, GivesOnlyAReadingThatBeganAfterTheCall) {
    Rig rig("{time_factor: 0.3, instruments: {it: {emulate: newport-1830c}}}");
    auto& meter = dynamic_cast<PowerMeter&>(*rig.connect("{driver: newport-1830c, port: virtual:it}").meter);
    for (const int microwatts : {10, 20, 30}) {
        rig.control("set it incident " + std::to_string(microwatts) + "uW");
        EXPECT_NEAR(rig.run(meter.measure()) / 0.001_mW, microwatts, 1e-6);
    }
}

TEST(Pm100, NamesAMissingHead) {
    Rig rig = Rig::of("thorlabs-pm100");
    rig.control("set it head off");
    EXPECT_THAT(rig.failure(rig.make("{driver: thorlabs-pm100, port: virtual:it}").connect()).what(),
                HasSubstr("no sensor"));
}

TEST(Scpi, DeclaredParametersConvertUnitsAndAreReadBack) {
    Rig rig = Rig::of("scpi");
    const auto settings = rig.connect(R"({driver: scpi, port: virtual:it, model: diode, setup: SOUR:POW 2, parameters: {
        colour: {read: "SOUR:WAV?", write: "SOUR:WAV {}", unit: nm, range: [700 nm, 900 nm]},
        level: {read: "SOUR:POW?", write: "SOUR:POW {}", unit: mW, range: [0 mW, 20 mW]}}})")
                              .settings;
    rig.run(settings[0].write(805e-9));
    EXPECT_DOUBLE_EQ(rig.run(settings[0].read()), 805e-9);
    EXPECT_DOUBLE_EQ(rig.run(settings[1].read()), 2e-3);
    EXPECT_THAT(rig.failure(settings[0].write(850e-9)).what(), HasSubstr("reads 805 nm after being set to 850 nm"));
    EXPECT_THAT(rig.failure(settings[1].write(15e-3)).what(), HasSubstr("Data out of range"));
}

TEST(Scpi, MetersReadInAnyUnit) {
    Rig rig = Rig::of("scpi");
    Meter& one = *rig.connect(R"({driver: scpi, port: virtual:it, meter: {read: "SOUR:WAV?", unit: °C}})").meter;
    EXPECT_EQ(one.channels().at(0).name, "temperature");
    EXPECT_DOUBLE_EQ(rig.run(one.read_channels()).at(0), 1073.15);
    Meter& two = *rig.connect(R"({driver: scpi, port: virtual:it, meter: {
        x: {read: "SOUR:WAV?", unit: mV}, level: {read: "SOUR:POW?", unit: dBm}}})")
                      .meter;
    EXPECT_EQ(two.channels().at(1).name, "level");
    EXPECT_THAT(rig.run(two.read_channels()), ::testing::Pointwise(::testing::DoubleEq(), {0.8, 1e-3}));
}

TEST(Scpi, RefusesABadDeclarationWhereItStands) {
    Rig rig = Rig::of("scpi");
    const auto refused = [&](const std::string& parameter) {
        return refusal([&] { rig.make("{driver: scpi, port: virtual:it, parameters: {\n a: {" + parameter + "}}}"); });
    };
    EXPECT_THAT(refused(R"(read: "V")"), HasSubstr(":2: this must be one query"));
    EXPECT_THAT(refused(R"(read: "V?\nX")"), HasSubstr("one line"));
    EXPECT_THAT(refused(R"(read: "V?", write: "V")"), HasSubstr("no place for the value"));
    EXPECT_THAT(refused(R"(read: "V?", write: "V {}", unit: V)"), HasSubstr("range"));
    EXPECT_THAT(refused(R"(read: "V?", unit: volts)"), HasSubstr(":2: the unit"));
}

TEST(Ports, AWrongBaudRateIsABreach) {
    Rig rig = Rig::of("thorlabs-sc10");
    rig.connect("{driver: thorlabs-sc10, port: virtual:it, baud: 115200}");
    EXPECT_THAT(rig.breaches(), ElementsAre("the port is not set to 9600 baud"));
}

/// Such as a data logger on the wrong port: there is always more to read.
class Flood final : public Transport {
    Task<> open() override { co_return; }
    Task<> write(std::string) override { co_return; }
    Task<std::string> read(Duration) override {
        if (monotonic_now() > end_) throw Error(Cause::link_lost, "the link never stopped reading");
        co_return std::string(4095, '7') + '\n';
    }

    Duration end_ = monotonic_now() + 10_s;
};

TEST(Link, GivesUpOnAPortThatStreamsAndLetsOthersRunMeanwhile) {
    Rig rig("instruments: {}");
    const Protocol protocol{.take_message = take_line,
                            .fence = "*IDN?\n",
                            .answers_fence = [](std::string_view) { return false; },
                            .patience = 50_ms};
    const auto link = std::make_shared<Link>(rig.context().executor, std::make_unique<Flood>(), protocol, "it");
    const Job connecting = rig.start(link->connect());
    rig.run(sleep_for(1_ms));
    EXPECT_FALSE(connecting.done());
    EXPECT_EQ(rig.failure(connecting.result()).cause(), Cause::timeout);
}

TEST(SerialPort, EndsFlowControlBeforeClosingWhichWouldWaitForIt) {
    Rig rig = Rig::of("thorlabs-k10cr1");
    const Descriptor port = Descriptor::open(rig.port(), O_RDWR | O_NOCTTY);
    const auto has_flow_control = [&] {
        termios settings{};
        ::tcgetattr(port.get(), &settings);
        return (settings.c_cflag & CRTSCTS) != 0;
    };
    auto transport = serial_transport(rig.context().executor, [&] { return rig.port(); }, {115200, true}, false);
    rig.run(transport->open());
    EXPECT_TRUE(has_flow_control());
    transport.reset();
    EXPECT_FALSE(has_flow_control());
}

TEST(Ideal, AMeterReadsInAnyUnit) {
    Rig rig("instruments: {}");
    Meter& one = *rig.connect("{driver: ideal-meter, reading: 40 counts/s}").meter;
    EXPECT_EQ(one.channels().at(0).name, "rate");
    Meter& two = *rig.connect("{driver: ideal-meter, reading: {x: 2 V, y: -1 V}}").meter;
    EXPECT_EQ(two.channels().at(1).name, "y");
    EXPECT_EQ(rig.run(two.read_channels()), (std::vector{2.0, -1.0}));
    EXPECT_THAT(refusal([&] { rig.make("{driver: ideal-meter, reading: high}"); }), HasSubstr("not a quantity"));
}

TEST(Ideal, AnOffDuringWarmUpWins) {
    Rig rig("instruments: {}");
    LightSource& source = *rig.connect("{driver: ideal-source, warm_up: 50 ms}").source;
    const Job warming = rig.start(source.set_lit(true));
    rig.run(source.set_lit(false));
    EXPECT_EQ(rig.failure(warming.result()).cause(), Cause::cancelled);
    EXPECT_FALSE(rig.run(source.lit()));
}

}  // namespace
}  // namespace lightbench::testing
