#include <algorithm>

#include "drivers/checkup/discover.hpp"
#include "drivers/usb/usbtmc_codec.hpp"
#include "tests/drivers/specimens.hpp"
#include "tests/usb/mock_usb.hpp"

namespace lightbench::testing {
namespace {

namespace usbtmc = drivers::usbtmc;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsSupersetOf;
using ::testing::Not;
using Kind = MockUsb::Kind;

TEST(UsbtmcCodec, MatchesOtherImplementations) {
    using enum usbtmc::Reply::State;
    EXPECT_EQ(usbtmc::message(1, "*IDN?\n"), hex("01 01 FE 00 06 00 00 00 01 00 00 00 2A 49 44 4E 3F 0A 00 00"));
    EXPECT_EQ(usbtmc::reply_request(2, 256), hex("02 02 FD 00 00 01 00 00 00 00 00 00"));
    EXPECT_EQ(usbtmc::message(3, "MEAS:POW?\n"),
              hex("01 03 FC 00 0A 00 00 00 01 00 00 00 4D 45 41 53 3A 50 4F 57 3F 0A 00 00"));
    const std::string transfer =
        hex("02 04 FB 00 0F 00 00 00 01 00 00 00 31 2E 32 33 34 30 30 30 30 30 45 2D 30 33 0A 00");
    const usbtmc::Reply reply = usbtmc::parse_reply(transfer, 4, 256);
    EXPECT_EQ(std::tuple(reply.state, reply.text, reply.ends_message), std::tuple(whole, "1.23400000E-03\n", true));
    for (std::size_t size = 0; size < 27; ++size)
        EXPECT_EQ(usbtmc::parse_reply(transfer.substr(0, size), 4, 256).state, partial);
    EXPECT_EQ(usbtmc::parse_reply(transfer, 5, 256).state, foreign);
    EXPECT_EQ(usbtmc::parse_reply(transfer, 4, 14).state, foreign);
}

struct UsbSpecimen {
    std::string name;
    MockUsb::Device device;
    std::string emulator;
    std::string driver;

    friend void PrintTo(const UsbSpecimen& specimen, std::ostream* stream) { *stream << specimen.name; }
};

const UsbSpecimen pm100{
    "Pm100", {Kind::usbtmc, "1313:8078", "1-1", "P1"}, "thorlabs-pm100, serial: P1", "thorlabs-pm100"};
const UsbSpecimen source{"ScpiSource",
                         {.kind = Kind::usbtmc, .id = "0957:0001", .socket = "1-2", .serial = "S1", .longest_reply = 7},
                         "scpi",
                         R"(scpi-source, port: "usbtmc:S1", emission: {read: "OUTP?", write: "OUTP {}"},
                            power: {read: "SOUR:POW?", write: "SOUR:POW {}", unit: mW, range: [0 mW, 10 mW]})"};
const UsbSpecimen dmd{"Dlp6500", {Kind::hid, "0451:c900", "1-3", "C900"}, "ti-dlpc900", "ti-dlpc900"};

class UsbBench {
public:
    explicit UsbBench(UsbSpecimen specimen) : rig(Rig::of(specimen.emulator)), specimen_(std::move(specimen)) {
        specimen_.device.terminal = rig.port();
        plug();
    }
    void plug() { bus.plug(specimen_.device); }
    drivers::Parts connect(Duration timeout) {
        device = &rig.make("{driver: " + specimen_.driver + ", " + timeout_of(timeout) + "}");
        rig.run(device->connect());
        return device->parts();
    }

    MockUsb bus;
    Rig rig;
    drivers::Device* device = nullptr;

private:
    UsbSpecimen specimen_;
};

class OverLibusb : public ::testing::TestWithParam<UsbSpecimen>, protected UsbBench {
protected:
    OverLibusb() : UsbBench(GetParam()) {}

    static Task<double> reading(const drivers::Parts& parts) {
        return parts.source != nullptr ? parts.source->power().read() : parts.settings.front().read();
    }
};
INSTANTIATE_TEST_SUITE_P(Contract, OverLibusb, ::testing::Values(pm100, source, dmd),
                         ::testing::PrintToStringParamName());

TEST_P(OverLibusb, ReadsBackTheTruthThroughLostAndLateReplies) {
    const drivers::Parts parts = connect(250_ms);
    int step = 0;
    const std::string late = "delay it " + delay_of(300_ms);
    for (const char* fault : {"heal it", "drop it", late.c_str(), "split it time=10us", "deaf it"}) {
        rig.control(fault);
        exercise(rig, parts, ++step);
    }
    EXPECT_EQ(rig.state("faults"), 4);
}

/// LIGHTBENCH_SWEEP_POINTS lengthens it. Tags and sequence numbers wrap round even in the short one.
TEST_P(OverLibusb, SweepsWithNoWrongValueOverABadLink) {
    const drivers::Parts parts = connect(250_ms);
    rig.control("drop it chance=1%");
    rig.control("delay it chance=1% " + delay_of(300_ms));
    const char* asked = std::getenv("LIGHTBENCH_SWEEP_POINTS");
    const int points = asked != nullptr ? std::stoi(asked) : (parts.meter != nullptr ? 130 : 20);
    for (int step = 0; step < points || rig.state("faults") < 2; ++step)
        ASSERT_NO_FATAL_FAILURE(exercise(rig, parts, step));
}

TEST_P(OverLibusb, StaysInStepWhenACallIsCancelled) {
    const drivers::Parts parts = connect(1_s);
    rig.control("delay it time=60ms");
    const Job job = rig.start(reading(parts));
    rig.until([&] { return rig.state("faults") == 1; });
    job.cancel();
    for (int step = 0; step < 2; ++step) exercise(rig, parts, step);
}

TEST_P(OverLibusb, TimesOutWhenMuteAndReconnectsAfterBeingUnplugged) {
    const drivers::Parts parts = connect(250_ms);
    const std::string& socket = GetParam().device.socket;
    rig.control("mute it");
    EXPECT_EQ(rig.failure(reading(parts)).cause(), Cause::timeout);
    rig.control("heal it");
    bus.unplug(socket);
    EXPECT_EQ(rig.failure(reading(parts)).cause(), Cause::link_lost);
    EXPECT_THAT(rig.failure(device->connect()).what(), HasSubstr("is attached"));
    plug();
    rig.run(device->connect());
    exercise(rig, parts, 0);

    bus.unplug(socket);
    plug();
    rig.run(device->connect());
    exercise(rig, parts, 1);
}

TEST(Usb, ClearsAHaltedEndpointAndReconnects) {
    UsbBench bench(dmd);
    const drivers::Parts parts = bench.connect(1_s);
    bench.bus.halt_inputs();
    EXPECT_EQ(bench.rig.failure(parts.settings.front().read()).cause(), Cause::link_lost);
    bench.rig.run(bench.device->connect());
    exercise(bench.rig, parts, 0);
}

TEST(Usbtmc, KeepsWhatATransferBroughtBeforeItTimedOut) {
    UsbSpecimen specimen = pm100;
    specimen.device.dribbles = true;
    UsbBench bench(specimen);
    exercise(bench.rig, bench.connect(2_s), 0);
    EXPECT_THAT(bench.bus.history(), AllOf(Contains("part of a reply"), Not(Contains("abort"))));
}

TEST(Usbtmc, ClearsTheOutputsHaltOnlyAfterADeviceClear) {
    for (const bool refuses : {false, true}) {
        UsbSpecimen specimen = pm100;
        specimen.device.refuses_clear = refuses;
        UsbBench bench(specimen);
        exercise(bench.rig, bench.connect(2_s), 0);
        EXPECT_EQ(std::ranges::count(bench.bus.history(), "clear halt 02") == 0, refuses);
    }
}

TEST(Usbtmc, GoesDarkWhileAnotherRequestWaitsForALostReply) {
    UsbBench bench(source);
    Rig& rig = bench.rig;
    drivers::LightSource& light = *bench.connect(5_s).source;
    rig.run(light.power().write(1e-3));
    rig.run(light.set_lit(true));
    rig.control("drop it");
    const Job waiting = rig.start(light.lit());
    rig.until([&] { return rig.state("faults") == 1 && bench.bus.history().back() == "reply request"; });
    const Duration asked = monotonic_now();
    rig.run(light.set_lit(false));
    EXPECT_LT(rig.events("light_off").at(0).time - asked, under_load(500_ms));
    rig.run(waiting.result());
    EXPECT_THAT(bench.bus.history(), IsSupersetOf({"request 160", "clear", "abort", "message *CLS\n"}));
}

TEST(Usbtmc, GoesDarkThoughAWriteStalls) {
    enum class Stalled { other_request, cancelled_request, off_itself };
    for (const Stalled stalled : {Stalled::other_request, Stalled::cancelled_request, Stalled::off_itself}) {
        UsbBench bench(source);
        Rig& rig = bench.rig;
        drivers::LightSource& light = *bench.connect(5_s).source;
        rig.run(light.power().write(1e-3));
        rig.run(light.set_lit(true));
        bench.bus.stall_outputs();
        std::optional<Job> other;
        if (stalled != Stalled::off_itself) {
            other = rig.start(light.lit());
            rig.until([&] { return bench.bus.history().back() == "stalled write"; });
        }
        if (stalled == Stalled::cancelled_request) other->cancel();
        const Duration asked = monotonic_now();
        rig.run(light.set_lit(false));
        EXPECT_LT(rig.events("light_off").at(0).time - asked, under_load(200_ms));
        if (stalled == Stalled::other_request) rig.run(other->result());
        EXPECT_DOUBLE_EQ(rig.run(light.power().read()), 1e-3);
    }
}

TEST(Usb, ChoosesAmongLikeDevicesOrSaysWhyNot) {
    UsbBench bench(dmd);
    Rig& rig = bench.rig;
    bench.bus.plug({.kind = Kind::hid, .id = "0451:c900", .socket = "1-4.2", .serial = "C900", .taken = true});
    const auto refused = [&](const std::string& entry) { return refusal([&] { rig.connect(entry); }); };
    EXPECT_THAT(refused("{driver: ti-dlpc900}"), HasSubstr("at both 1-3 and 1-4.2"));
    EXPECT_THAT(refused("{driver: ti-dlpc900, port: 'hid:0451:c900:1-4.2'}"), HasSubstr("another program has"));
    EXPECT_THAT(refused("{driver: ti-dlpc900, port: 'hid:1-3'}"), HasSubstr("hid:0451:c900"));
    EXPECT_THAT(refused("{driver: thorlabs-pm100, serial: P7}"), HasSubstr("no USBTMC instrument \"P7\""));
    EXPECT_THAT(refused("{driver: genicam, serial: C7, pitch: 1 um}"), HasSubstr("no USB3 Vision camera C7"));
    EXPECT_EQ(refused("{driver: ti-dlpc900, port: 'hid:0451:C900:1-3'}"), "");
}

TEST(Discover, ListsUsbInstrumentsWithoutAskingThemAndPrintsAFileThatConnects) {
    MockUsb bus;
    Rig rig("instruments: {meter: {emulate: thorlabs-pm100, serial: P1}, dmd: {emulate: ti-dlpc900}}");
    bus.plug({Kind::usbtmc, "1313:8078", "1-1", "P1", rig.port("meter")});
    bus.plug({Kind::hid, "0451:c900", "1-2", "C900", rig.port("dmd")});
    bus.plug({Kind::usbtmc, "0957:0001", "1-3", "S1"});
    bus.plug({Kind::vision, "2676:ba02", "1-4", "V1"});
    bus.plug({Kind::hid, "046d:c077", "1-5", "mouse"});
    const std::string text = drivers::bench_file_of(rig.run(drivers::discover(rig.context(), {})));
    EXPECT_TRUE(bus.history().empty());
    EXPECT_THAT(text, AllOf(HasSubstr(R"(instrument: {driver: scpi, port: "usbtmc:S1"})"),
                            HasSubstr(R"(camera: {driver: genicam, serial: "V1", pitch: CHOOSE})")));
    const auto entries = yaml::Node::parse(File::from_bytes("bench", text))["devices"].entries();
    ASSERT_EQ(entries.size(), 4);
    std::vector<std::string> models;
    for (const auto& [name, options] : std::span(entries).first(2)) {
        const drivers::DeviceEntry entry{name, options};
        const auto device = drivers::driver_of(entry).make(entry, rig.context());
        models.push_back(rig.run(device->connect()).model);
    }
    EXPECT_THAT(models, ElementsAre("Thorlabs PM100D", "DLPC900 with DLP6500"));
}

}  // namespace
}  // namespace lightbench::testing
