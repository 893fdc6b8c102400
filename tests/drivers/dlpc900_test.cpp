#include "sim/bench/emulators/dlpc900.hpp"

#include <fmt/format.h>

#include <random>

#include "common/array_file.hpp"
#include "drivers/ti/dlpc900_codec.hpp"
#include "drivers/ti/image_codec.hpp"
#include "drivers/transport/wire_log.hpp"
#include "tests/drivers/specimens.hpp"

namespace lightbench::testing {
namespace {

using namespace drivers::dlpc900;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::ElementsAreArray;
using ::testing::HasSubstr;
using virtual_bench::decode_dlpc900_image;
using virtual_bench::fingerprint;

constexpr Shape dlp6500{1080, 1920};
const std::string dmd = "{driver: ti-dlpc900, port: virtual:it";

std::string report(std::string_view bytes) { return (hex(bytes) + std::string(64, '\0')).substr(0, 64); }

std::string encoded(const std::vector<Plane>& planes, int left = 0) {
    std::vector<Patch> patches(planes.size());
    std::ranges::transform(planes, patches.begin(), [](const Plane& plane) { return Patch{&plane}; });
    return encode_image(patches, {planes[0].rows(), planes[0].columns() - left}, left);
}

TEST(Dlpc900Codec, MatchesTheGuidesPackets) {
    const auto curtain = static_cast<Command>(0x1100);
    EXPECT_EQ(request(Access::read, 0x11, curtain, ""), report("C0 11 02 00 00 11"));
    EXPECT_EQ(request(Access::write_unanswered, 0x12, curtain, hex("FF 01 FF 01 FF 01")),
              report("00 12 08 00 00 11 FF 01 FF 01 FF 01"));
    EXPECT_EQ(request(Access::write, 0, Command::display_mode, hex("03")), report("40 00 03 00 1B 1A 03"));
    EXPECT_EQ(request(Access::read, 0x22, Command::error_code, ""), report("C0 22 02 00 00 01"));
    EXPECT_EQ(request(Access::write, 0, Command::table_entry, encode({25, 100000, 0, true})),
              report("40 00 0E 00 34 1A 19 00 A0 86 01 71 00 00 00 00 01 08"));
    const std::string chunk = request(Access::write, 0, Command::left_image_data, hex("F8 01") + std::string(504, 'x'));
    EXPECT_EQ(chunk.size(), 8 * 64);
    EXPECT_EQ(chunk.substr(0, 8), hex("40 00 FC 01 2B 1A F8 01"));

    std::string received = report("C0 11 06 00 FF 01 FF 01 FF 01") + report("60 12 00 00");
    const Reply colour = parse_reply(take_reply(received).value());
    EXPECT_EQ(std::tuple(colour.failed, colour.sequence, colour.data),
              std::tuple(false, 0x11, hex("FF 01 FF 01 FF 01")));
    EXPECT_TRUE(parse_reply(take_reply(received).value()).failed);
    EXPECT_FALSE(take_reply(received));
}

TEST(Dlpc900Image, IsWhatTisEncoderGivesForAWhitePattern) {
    std::string expected =
        hex("53 70 6C 64 80 07 38 04 E4 10 00 00 FF FF FF FF FF FF FF FF 00 00 00 00 01 02 01 00 00 01") +
        std::string(18, '\0') + hex("80 0F 00 00 01");
    for (int row = 1; row < 1080; ++row) expected += hex("00 01 80 0F");
    EXPECT_EQ(encoded({Plane(dlp6500, 255)}), expected + hex("00 01 00"));
}

TEST(Dlpc900Image, AgreesWithOtherEncodersOnASmallImage) {
    const std::vector<std::uint32_t> pixels{1, 1, 1, 1, 1, 0x100, 0x10000, 0x800000, 1, 1, 1, 1, 1, 0, 0, 0};
    std::vector<Plane> planes(24, Plane({2, 8}));
    for (int at = 0; at < 24 * 16; ++at) planes[at / 16].data()[at % 16] = pixels[at % 16] >> at / 16 & 1;
    const std::string ours = encoded(planes);
    EXPECT_EQ(ours.substr(48), hex("05 00 00 01 00 03 00 01 00 01 00 00 80 00 00 00 01 05 03 00 00 00 00 01 00"));
    const auto with_header = [&](std::string_view code) {
        std::string image = ours.substr(0, 48) + hex(code);
        image[8] = static_cast<char>(image.size() - 48);
        return image;
    };
    for (const std::string& image :
         {ours, with_header("05 00 00 01 00 03 00 01 00 01 00 00 80 00 00 00 00 00 01 05 03 00 00 00 00 00 00 01 00"),
          with_header("05 00 00 01 01 00 01 00 01 01 00 00 01 80 00 00 05 00 00 01 03 00 00 00 00 01 00")}) {
        const auto decoded = decode_dlpc900_image(image);
        EXPECT_THAT(std::vector(decoded.data(), decoded.data() + decoded.size()), ElementsAreArray(pixels));
    }
    EXPECT_THAT(refusal([&] { decode_dlpc900_image(with_header("10 00 00 01 00 01 00")); }), HasSubstr("crosses"));
    EXPECT_THAT(refusal([&] { decode_dlpc900_image(with_header("00 01 08 00 01 08 00 01 00")); }),
                HasSubstr("first row"));
}

TEST(Dlpc900Image, SurvivesAnIndependentDecoderForRandomPatterns) {
    std::mt19937 random(5);
    const auto chance = [&](unsigned in) { return random() % in == 0; };
    std::map<int, int> compressions;
    for (int trial = 0; trial < 300; ++trial) {
        const Shape shape{1 + static_cast<int>(random() % 5), 1 + static_cast<int>(random() % (chance(4) ? 4 : 400))};
        std::vector<Plane> planes(1 + random() % 24, Plane(shape));
        const unsigned run = 1U << random() % 14;
        for (Plane& plane : planes) {
            bool bright = false;
            for (std::uint8_t& mirror : plane.values()) mirror = (bright ^= chance(run + 1)) ? 1 + random() % 255 : 0;
            for (int y = 1; y < shape.rows && trial % 2 == 0; ++y)
                std::copy_n(plane.row(y - 1), shape.columns * 2 / 3, plane.row(y));
        }
        const int left = chance(2) ? shape.columns / 2 : 0;
        const std::string image = encoded(planes, left);
        ++compressions[image[25]];
        virtual_bench::DmdImage expected({shape.rows, shape.columns - left});
        for (std::size_t plane = 0; plane < planes.size(); ++plane) {
            for (int at = 0; at < std::ssize(expected); ++at) {
                const bool bright = planes[plane](at / expected.columns(), left + at % expected.columns()) != 0;
                expected.data()[at] |= (bright ? 1U : 0U) << plane;
            }
        }
        ASSERT_TRUE(decode_dlpc900_image(image) == expected) << trial;
    }
    EXPECT_GT(compressions[0], 0);
    EXPECT_GT(compressions[2], 200);
}

TEST(Dlpc900Image, OfPatchesIsThatOfTheWholePlanes) {
    std::mt19937 random(2);
    const Shape shape{12, 40};
    for (int trial = 0; trial < 100; ++trial) {
        std::vector<Plane> parts(1 + random() % 4, Plane({3, 9}));
        std::vector<Plane> planes(parts.size(), Plane(shape));
        std::vector<Patch> patches;
        for (Plane& part : parts) {
            const Patch patch{&part, static_cast<int>(random() % 10), static_cast<int>(random() % 32)};
            for (int at = 0; at < 27; ++at)
                planes[patches.size()](patch.top + at / 9, patch.left + at % 9) = part.data()[at] = random() % 2;
            patches.push_back(patch);
        }
        const int left = trial % 2 * 20;
        EXPECT_TRUE(decode_dlpc900_image(encode_image(patches, {12, 40 - left}, left)) ==
                    decode_dlpc900_image(encoded(planes, left)))
            << trial;
    }
}

std::shared_ptr<Plane> speckled(Shape shape, int seed) {
    std::mt19937 random(seed);
    const auto pattern = std::make_shared<Plane>(shape);
    for (int speck = 0; speck < 3000; ++speck) pattern->data()[random() % pattern->size()] = 1;
    return pattern;
}

TEST(Dlpc900, ShowsPatternsOnEveryDmdWhateverStateItWasLeftIn) {
    for (const auto& [model, shape] : {std::pair("DLP6500, firmware: 4", dlp6500),
                                       {"DLP9000, firmware: 5", {1600, 2560}},
                                       {"DLP670S", {1600, 2716}}}) {
        Rig rig = Rig::of(fmt::format("ti-dlpc900, model: {}", model));
        drivers::Projector& projector = *rig.connect(dmd + "}").projector;
        ASSERT_EQ(projector.shape(), shape);
        for (const int seed : {1, 2}) {
            const auto pattern = speckled(shape, seed);
            rig.run(projector.show(pattern));
            EXPECT_EQ(rig.state("pattern0"), fingerprint(*pattern)) << model;
            rig.control("set it parked 1");
            rig.control("set it inverted 1");
        }
    }
}

TEST(Dlpc900, RefusesAnImageOfAnotherSizeAndKeepsWhatItShows) {
    Rig rig = Rig::of("ti-dlpc900");
    drivers::Projector& projector = *rig.connect(dmd + "}").projector;
    const auto shown = speckled(dlp6500, 1);
    rig.run(projector.show(shown));
    for (const Shape shape : {Shape{1920, 1080}, {1080, 1919}, {1081, 1920}, {28, 28}, {}}) {
        EXPECT_THAT(rig.failure(projector.show(std::make_shared<Plane>(shape))).what(),
                    HasSubstr("mirror array 1080 x 1920"));
    }
    EXPECT_EQ(rig.state("pattern0"), fingerprint(*shown));
}

TEST(Dlpc900, NamesWhatTheControllerRefusesAndRecovers) {
    Rig rig = Rig::of("ti-dlpc900");
    const drivers::Parts parts = rig.connect(dmd + ", record: wire.log}");
    for (const Command command : {Command::table_entry, Command::left_image_data}) {
        rig.control(fmt::format("set it refuse {}", static_cast<int>(command)));
        EXPECT_THAT(rig.failure(parts.projector->show(speckled(dlp6500, 1))).what(),
                    HasSubstr(name_of(command) + ": bad parameter"));
    }
    rig.control("set it refuse 0");
    exercise(rig, parts, 0);
    EXPECT_THAT(drivers::decode_wire_log(File::read(rig.folder() / "wire.log")),
                AllOf(HasSubstr("> #0 read 0206 (hardware type)"), HasSubstr("write 1A1B (display mode) 03"),
                      HasSubstr("failed"), HasSubstr("1A2B (image data), 506 bytes")));
    rig.control("set it hardware_status 3");
    EXPECT_THAT(rig.failure(rig.make(dmd + "}").connect()).what(), HasSubstr("did not start up"));
}

void save(Rig& rig, const std::string& name, const Plane& pattern) {
    std::ofstream file(rig.folder() / name, std::ios::binary);
    file << fmt::format("P5 {} {} 255\n", pattern.columns(), pattern.rows());
    file.write(reinterpret_cast<const char*>(pattern.data()), std::ssize(pattern));
}

drivers::Device& with_sequence(Rig& rig, const std::string& sequence, std::unique_ptr<drivers::Device>& owner) {
    std::ofstream(rig.folder() / "bench.yaml") << dmd << ", sequence: {" << sequence << "}}";
    const drivers::DeviceEntry entry{"dmd", yaml::Node::parse(File::read(rig.folder() / "bench.yaml"))};
    owner = drivers::driver_of(entry).make(entry, rig.context());
    return *owner;
}

TEST(Dlpc900, PlaysASequenceOfMoreThanOneImage) {
    Rig rig = Rig::of("ti-dlpc900");
    std::unique_ptr<drivers::Device> owner;
    std::vector<double> prints;
    std::string names;
    for (int index = 0; index < 5; ++index) {
        const auto pattern = speckled(dlp6500, index);
        save(rig, fmt::format("{}.pgm", index), *pattern);
        prints.push_back(fingerprint(*pattern));
    }
    for (int index = 0; index < 26; ++index) names += fmt::format("{}.pgm, ", index % 5);
    drivers::Device& device =
        with_sequence(rig, "exposure: 1.5 ms, dark: 200 us, trigger: on, patterns: [" + names + "]", owner);
    rig.run(device.connect());
    EXPECT_EQ(rig.state("running"), 0);
    const drivers::Parts parts = device.parts();
    const drivers::Setting& playing = parts.settings.at(1);

    rig.run(playing.write(1));
    EXPECT_EQ(rig.run(playing.read()), 1);
    ASSERT_EQ(rig.state("patterns"), 26);
    for (int index = 0; index < 26; ++index)
        EXPECT_EQ(rig.state(fmt::format("pattern{}", index)), prints[index % 5]) << index;
    EXPECT_THAT((std::vector{rig.state("exposure"), rig.state("dark"), rig.state("trigger")}),
                ElementsAre(1.5e-3, 200e-6, 1));
    rig.run(playing.write(0));
    EXPECT_EQ(rig.state("running"), 0);
    exercise(rig, parts, 0);
    EXPECT_EQ(rig.state("patterns"), 1);
    EXPECT_EQ(rig.run(playing.read()), 0);
}

TEST(Dlpc900, RefusesASequenceThatItCannotShow) {
    Rig rig = Rig::of("ti-dlpc900");
    std::unique_ptr<drivers::Device> owner;
    save(rig, "small.pgm", Plane({28, 28}));
    Plane grey(dlp6500);
    grey(0, 0) = 255;
    grey(0, 1) = 128;
    save(rig, "grey.pgm", grey);
    for (const auto& [sequence, message] :
         {std::pair("exposure: 1 ms, patterns: small.pgm", "small.pgm: the image has 28"),
          {"exposure: 1 ms, patterns: grey.pgm", "grey levels"},
          {"exposure: 1 ms, patterns: []", "no patterns"},
          {"exposure: 104 us, patterns: grey.pgm", "from 105 us"},
          {"exposure: 17 s, patterns: grey.pgm", "to 16.7 s"}}) {
        EXPECT_THAT(refusal([&] { rig.run(with_sequence(rig, sequence, owner).connect()); }), HasSubstr(message));
    }
}

TEST(Dlpc900, StaysIdleForThreeSecondsBeforeItShowsAgain) {
    Rig rig("instruments: {it: {emulate: ti-dlpc900}}");
    const drivers::Parts parts = rig.connect(dmd + "}");
    rig.run(parts.settings.at(0).write(1));
    EXPECT_EQ(rig.run(parts.settings.at(0).read()), 1);
    exercise(rig, parts, 0);
    EXPECT_EQ(rig.state("idle"), 0);
}

}  // namespace
}  // namespace lightbench::testing
