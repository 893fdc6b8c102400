#include "common/array_file.hpp"

#include "tests/support.hpp"

// tests/system/test_unmix.py and test_image_formats.py read files that other libraries wrote.
namespace lightbench {
namespace {

using namespace std::string_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::refusal;

File file_of(const std::string& bytes) { return File::from_bytes("image", bytes); }

std::vector<float> values_in(const std::string& bytes) {
    const Image image = read_image(file_of(bytes));
    return {image.values().begin(), image.values().end()};
}

std::string npy(const std::string& header, const std::string& data) {
    return "\x93NUMPY\x01\x00"s + static_cast<char>(header.size()) + '\0' + header + data;
}

TEST(ArrayFile, ReadsWhatItWrites) {
    const Stack<float> stack = read_images(file_of(encode_npy(std::vector<float>{1, -2, 3, 4.5}, {2, 1, 2})));
    EXPECT_TRUE(stack.is_stack);
    EXPECT_EQ(stack.images.at(1)(0, 1), 4.5);
    EXPECT_THAT(values_in(encode_png(RawImage({1, 2}, 1020), 16)), ElementsAre(1020, 1020));
    EXPECT_EQ(read_images(file_of(encode_png(RawImage({1, 2}, 7), 8))).full_scale, 255);
}

TEST(ArrayFile, ReadsFortranOrderAndEitherByteOrder) {
    EXPECT_THAT(values_in(npy("{'descr': '>i2', 'fortran_order': True, 'shape': (2, 2)}", "\0\1\0\2\1\0\xFF\xFF"s)),
                ElementsAre(1, 256, 2, -1));
    EXPECT_THAT(values_in(npy("{'descr': '<f2', 'fortran_order': False, 'shape': (1, 2)}", "\0\x3E\0\xC0"s)),
                ElementsAre(1.5, -2));
}

TEST(ArrayFile, ReadsComplexValuesOnlyAsAField) {
    const File file =
        file_of(npy("{'descr': '<c8', 'fortran_order': False, 'shape': (1, 1)}", "\0\0\x80\x3F\0\0\0\xC0"s));
    EXPECT_EQ(read_fields(file).images.at(0)(0, 0), std::complex<float>(1, -2));
    EXPECT_THAT(refusal([&] { read_images(file); }), HasSubstr("complex"));
}

TEST(ArrayFile, ReadsPgmAndIdx) {
    EXPECT_THAT(values_in("P2\r\n# note\r\n2 1\r\n1023\r\n5 1000\r\n"), ElementsAre(5, 1000));
    EXPECT_THAT(values_in("P5 2 1 1023\n\0\n\3\xFC"s), ElementsAre(10, 1020));
    EXPECT_THAT(values_in("\0\0\x08\x01\0\0\0\3\7\2\1"s), ElementsAre(7, 2, 1));
}

TEST(ArrayFile, RefusesWithTheCause) {
    const auto message = [](const std::string& bytes) { return refusal([&] { read_image(file_of(bytes)); }); };
    const std::string png = encode_png(RawImage({9, 9}, 1), 8);
    EXPECT_THAT(message(png.substr(0, 45)), HasSubstr("image: the file is damaged"));
    EXPECT_THAT(message("II*\0\x08\0\0\0"s), HasSubstr("damaged"));
    EXPECT_THAT(message(encode_png(RawImage({1, 1}), std::vector<Colour>{{255, 0, 0}})), HasSubstr("in colour"));
    EXPECT_THAT(message("P5 900000 900000 255\n"), HasSubstr("too many"));
    EXPECT_THAT(message("P5 1 1 1023\n\xFC\3"), HasSubstr("bytes may be swapped"));
    EXPECT_THAT(message(encode_npy(std::vector<float>{1, std::numeric_limits<float>::infinity()}, {1, 2})),
                HasSubstr("row 0, column 1 is not finite"));
    EXPECT_THAT(message(encode_npy(std::vector<float>{1, 2}, {2, 1, 1})), HasSubstr("2 images"));
}

}  // namespace
}  // namespace lightbench
