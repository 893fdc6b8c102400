#include <fmt/format.h>

#include <algorithm>

#include "drivers/checkup/discover.hpp"
#include "drivers/checkup/doctor.hpp"
#include "drivers/transport/wire_log.hpp"
#include "tests/drivers/specimens.hpp"

namespace lightbench::testing {
namespace {

namespace fs = std::filesystem;
using drivers::Finding;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

/// Lists an instrument's port as the kernel lists a USB serial adapter.
void plug_in(Rig& rig, const std::string& instrument, const std::string& terminal, const std::string& id,
             const std::string& serial, const std::string& product = "") {
    const fs::path root = rig.context().system_root = rig.folder() / "root";
    const fs::path device = root / "sys/devices" / instrument;
    for (const auto& folder : {device / "interface/port", root / "sys/class/tty" / terminal, root / "dev"})
        fs::create_directories(folder);
    std::ofstream(device / "idVendor") << id.substr(0, 4) << '\n';
    std::ofstream(device / "idProduct") << id.substr(5) << '\n';
    std::ofstream(device / "serial") << serial << '\n';
    std::ofstream(device / "product") << product << '\n';
    fs::create_directory_symlink(device / "interface/port", root / "sys/class/tty" / terminal / "device");
    fs::create_symlink(rig.port(instrument), root / "dev" / terminal);
}

TEST(SerialNumbers, FindADeviceWhosePortHasChanged) {
    Rig rig = Rig::of("thorlabs-k10cr1, serial: 55000777, homed: on");
    plug_in(rig, "it", "ttyUSB0", "0403:faf0", "55000777");
    drivers::Device& device = rig.make("{driver: thorlabs-k10cr1, serial: 55000777}");
    rig.run(device.connect());
    rig.control("unplug it");
    fs::remove_all(rig.context().system_root);
    EXPECT_THAT(rig.failure(device.connect()).what(),
                HasSubstr("no USB serial port has the serial number \"55000777\""));
    rig.control("replug it");
    plug_in(rig, "it", "ttyUSB3", "0403:faf0", "55000777");
    rig.run(device.connect());
    exercise(rig, device.parts(), 0);
}

TEST(Discover, AsksOnlyPortsThatFitAndPrintsAFileThatConnects) {
    Rig rig(R"(instruments: {laser: {emulate: nkt-superk}, mount: {emulate: thorlabs-k10cr1}, bus: {emulate: prologix},
                             other: {emulate: thorlabs-sc10}})");
    plug_in(rig, "laser", "ttyUSB0", "10c4:ea60", "0001");
    plug_in(rig, "mount", "ttyUSB1", "0403:faf0", "55000101");
    plug_in(rig, "bus", "ttyUSB2", "0403:6001", "PX1", "Prologix GPIB-USB Controller");
    plug_in(rig, "other", "ttyACM0", "2341:0043", "A1", "Arduino\"\n: #");
    rig.control("drop other");
    std::string wire;
    *rig.context().record_wire = [&](const std::string& line) { wire += line; };
    const std::string bench = drivers::bench_file_of(rig.run(drivers::discover(rig.context(), {})));
    *rig.context().record_wire = nullptr;

    EXPECT_EQ(rig.state("faults", "other"), 0);
    EXPECT_THAT(bench, AllOf(HasSubstr("# usb:A1: Arduino\"; not asked"), HasSubstr("a GPIB adapter")));
    EXPECT_THAT(drivers::decode_wire_log(File::from_bytes("log", wire)),
                AllOf(HasSubstr("read, register 61"), HasSubstr("info K10CR1 55000101"), Not(HasSubstr("write")),
                      Not(HasSubstr("set"))));
    std::vector<std::string> models;
    for (const auto& [name, options] : yaml::Node::parse(File::from_bytes("bench", bench))["devices"].entries()) {
        const drivers::DeviceEntry entry{name, options};
        const auto device = drivers::driver_of(entry).make(entry, rig.context());
        models.push_back(rig.run(device->connect()).model);
    }
    EXPECT_THAT(models, ElementsAre("SuperK EXTREME", "SuperK SELECT", "K10CR1"));
}

TEST(Discover, NamesEveryInstrumentOnANamedPortAndChangesNothing) {
    const std::vector<std::string> names{
        "thorlabs-kdc101",  "thorlabs-bsc203",   "thorlabs-bpc303",         "thorlabs-ell14", "thorlabs-sc10",
        "thorlabs-mdt693b", "fianium-whitelase", "crystal-technology-aotf", "thorlabs-pm100", "scpi",
        "newport-1830r",    "newport-1830c",     "thorlabs-kst101",         "thorlabs-lts",   "thorlabs-kpz101",
        "thorlabs-mff101",  "thorlabs-ksc101"};
    std::string text = "instruments:\n";
    std::vector<std::string> ports;
    for (const std::string& name : names) {
        text += fmt::format("  {0}: {{emulate: {0}}}\n", name);
        ports.push_back("virtual:" + name);
    }
    ports.emplace_back("/dev/null");
    Rig rig(text);
    const auto found = rig.run(drivers::discover(rig.context(), ports));
    ASSERT_EQ(found.size(), ports.size());
    for (std::size_t index = 0; index < names.size(); ++index) EXPECT_EQ(found[index].driver, names[index]);
    EXPECT_THAT(found.back().note, HasSubstr("not a serial port"));
    EXPECT_THAT(rig.events("light_on"), IsEmpty());
    for (const std::string& breach : rig.breaches())
        EXPECT_THAT(breach, ::testing::ContainsRegex("baud|nothing is at address"));
}

std::vector<std::string> faults_of(const std::vector<Finding>& findings) {
    std::vector<std::string> faults;
    for (const Finding& finding : findings) {
        if (finding.outcome == Finding::Outcome::passed) continue;
        faults.push_back(finding.device + " " + finding.check + ": " + finding.detail);
        EXPECT_NE(finding.remedy, "") << faults.back();
    }
    return faults;
}

TEST(Doctor, NamesEachFault) {
    Rig rig(
        "instruments: {laser: {emulate: nkt-superk}, mount: {emulate: thorlabs-k10cr1}, meter: {emulate: "
        "thorlabs-pm100}}");
    rig.control("set laser interlock open");
    const std::vector<drivers::Patient> patients{
        {"laser", &rig.make("{driver: nkt-superk, port: virtual:laser}")},
        {"mount", &rig.make("{driver: thorlabs-k10cr1, port: virtual:mount}")},
        {"meter", &rig.make("{driver: thorlabs-pm100, port: virtual:meter, serial: P1}")},
        {"shutter", &rig.make("{driver: thorlabs-sc10, port: virtual:absent}")}};
    EXPECT_THAT(faults_of(rig.run(drivers::diagnose(patients, false))),
                ElementsAre("laser interlock: the door loop is open", "mount angle: not homed",
                            HasSubstr("meter identity: the Thorlabs PM100D on this port has serial number"),
                            HasSubstr("shutter link: cannot open")));
}

TEST(Doctor, WantsAShutterAfterAWhiteLase) {
    Rig rig = Rig::of("fianium-whitelase");
    const std::vector<drivers::Patient> patients{
        {"laser", &rig.make("{driver: fianium-whitelase, most_dac: 2000, port: virtual:it}")}};
    EXPECT_THAT(faults_of(rig.run(drivers::diagnose(patients, false))), ElementsAre(HasSubstr("laser shutter")));
}

using Exercise = Contract;
INSTANTIATE_TEST_SUITE_P(Doctor, Exercise, ::testing::ValuesIn(specimens()), ::testing::PrintToStringParamName());

TEST_P(Exercise, PassesAndIsHarmless) {
    const drivers::Parts parts = connect("");
    const auto positions = [&] {
        std::vector<double> all;
        all.reserve(parts.axes.size());
        for (const auto& axis : parts.axes) all.push_back(rig.state(axis.name));
        return all;
    };
    for (std::size_t step = 0; step < parts.axes.size(); ++step) exercise(rig, parts, static_cast<int>(step));
    const auto before = positions();
    const std::vector<drivers::Patient> patients{{"it", device}, {"shutter", &rig.make("{driver: ideal-shutter}")}};
    EXPECT_THAT(faults_of(rig.run(drivers::diagnose(patients, true))), IsEmpty());
    EXPECT_EQ(positions(), before);
    EXPECT_THAT(rig.events("light_on"), IsEmpty());
}

TEST(WireLog, DecodesAsAnEditorSavesIt) {
    const File log = File::from_bytes("log", "1 a open Interbus  \r\n1 a > 0D 0F A2 05 30 03 BC E1 0A \r\n");
    EXPECT_THAT(drivers::decode_wire_log(log), HasSubstr("write, register 30 = 3"));
}

TEST(WireLog, AReplayFailsOnAnotherRequest) {
    Rig rig = Rig::of("nkt-superk");
    rig.run(rig.connect("{driver: nkt-superk, port: virtual:it, record: wire.log}").source->power().write(0.5));
    EXPECT_THAT(drivers::decode_wire_log(File::read(rig.folder() / "wire.log")),
                HasSubstr("to 0F: write, register 37 = 500"));
    const drivers::Setting power = rig.connect("{driver: nkt-superk, port: replay:wire.log}").source->power();
    EXPECT_THAT(rig.failure(power.write(0.6)).what(), ::testing::ContainsRegex("wire.log:[0-9]+: the driver sent"));
    EXPECT_THAT(refusal([] { drivers::decode_wire_log(File::from_bytes("log", "\n1.5 a > 0D 5\n")); }),
                HasSubstr("log:2: "));
}

}  // namespace
}  // namespace lightbench::testing
