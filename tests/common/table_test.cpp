#include "common/table.hpp"

#include "tests/support.hpp"

namespace lightbench {
namespace {

using ::testing::HasSubstr;
using testing::refusal;

Table table_of(const std::string& text) {
    return Table::read(File::from_bytes("t.csv", text), {"input", "wavelength"});
}

Length first_wavelength(const std::string& text) {
    const Table table = table_of(text);
    return table.as<Length>(0, table.column("wavelength"));
}

TEST(Table, ReadsOneTableHoweverItWasSaved) {
    for (const char* text : {
             "input,wavelength\na.png,467.5 nm\nb.png,525 nm\n",
             "\xEF\xBB\xBFinput,wavelength\r\na.png,467.5nm\r\nb.png,525 nm",
             "input,wavelength\ra.png,467.5 nm\rb.png,525 nm\r",
             "Input;Wavelength (nm)\na.png;467,5\nb.png;525\n;\n",
             "WAVELENGTH [nm]\tINPUT\n467,5\ta.png\n0,525 um\tb.png\n",
             "Captures, Monday\n\n,,\ninput, wavelength / nm ,\n\n\"a.png\", \"467,5\",\nb.png,525,\n",
             "Scan of a 2\" wafer\ninput;wavelength\na.png;467.5 nm\nb.png;525 nm\n",
             "input,wavelength,note\na.png,467.5 nm,x;y\nb.png,525 nm,x;y\n",
             "Caf\xE9\ninput;wavelength (nm)\na.png;467.5000\nb.png;525\n",
             "sep=;\n# input;wavelength\na.png;467.5 nm\n# again\nb.png;525 nm\n",
         }) {
        const Table table = table_of(text);
        ASSERT_EQ(table.rows(), 2) << text;
        EXPECT_EQ(table.text(0, table.column("input")), "a.png") << text;
        EXPECT_EQ(table.as<Length>(0, table.column("wavelength")).si(), 467.5e-9) << text;
        EXPECT_EQ(table.as<Length>(1, table.column("wavelength")).si(), 525e-9) << text;
    }
}

TEST(Table, ReadsAMicroSignInEachEncoding) {
    const std::u16string wide = u"\uFEFFpiezo.x (µm)\r\n1.5\r\n";
    for (const std::string& text : {
             std::string("piezo.x (\xB5m)\r\n1.5\r\n"),
             std::string("piezo.x（μm）\r\n1.5\r\n"),
             std::string("piezo.x (\xB5m),okno.x (\xB5m),przes.z (\xB5m)\r\n1.5,2,3\r\n"),
             std::string("piezo.x (\xA6\xCCm),note\r\n1.5,\xD1\xF9\xC6\xB7\xD4\xDA\xD6\xD0\xD0\xC4\r\n"),  // GBK
             std::string("piezo.x (\xB5m),piezo.z (\xB5m)\r\n1.5,2\r\n"),
             std::string("piezo.x (\xB5m),note\r\n1.5,\x93in the centre\x94\r\n"),
             std::string("piezo.x (µm),note\r\n1.5,the station in the centre and to the left of the edge\r\n"),
             std::string(reinterpret_cast<const char*>(wide.data()), 2 * wide.size()),
         }) {
        EXPECT_EQ(Table::read(File::from_bytes("t.csv", text), {"piezo.x"}).as<Length>(0, 0).si(), 1.5e-6) << text;
    }
}

TEST(Table, FindsTheEncodingOfALetterFarBelowTheTop) {
    std::string rows = "input\n";
    for (int row = 0; row < 5000; ++row) rows += "the edge of the station.png\n";
    EXPECT_EQ(table_of(rows + "café.png\n").text(5000, 0), "café.png");
    EXPECT_EQ(table_of(rows + "caf\xE9.png\n").text(5000, 0), "café.png");
}

TEST(Table, LetsNoNoteChangeTheNumbers) {
    const Table table = table_of("wavelength (um);(Room (C) / who)\n1,550;21.500\n0,525;22\n");
    table.refuse_unknown_columns();
    EXPECT_DOUBLE_EQ(table.as<Length>(0, 0).si(), 1.55e-6);
}

TEST(Table, ReadsDecimalCommasInALoneColumn) {
    EXPECT_EQ(first_wavelength("Lines, Monday\nwavelength (nm)\n467,5\n525\n").si(), 467.5e-9);
    EXPECT_EQ(first_wavelength("wavelength (nm),\n467,\n").si(), 467e-9);
    EXPECT_THAT(refusal([] { first_wavelength("wavelength (nm)\n1,550\n"); }), HasSubstr("decimals or thousands"));
}

TEST(Table, KeepsQuotedTextAndCountsItsLines) {
    const Table table = table_of("input,wavelength\n\"a,\"\"b\"\"\nc\",1 nm\nd,2 nm\n");
    EXPECT_EQ(table.text(0, 0), "a,\"b\"\nc");
    EXPECT_EQ(table.place(1).line, 4);
}

TEST(Table, ReadsNumbersWithNoHeader) {
    for (const char* text : {"1.5,2\n3,4\n", "My matrix\n1,5;2\n3;4\n", "# saved by NumPy\n1.5e+00  2\n 3 4\n"}) {
        const Table table = Table::read_numbers(File::from_bytes("w.csv", text), {"R"});
        ASSERT_EQ(table.rows(), 2) << text;
        EXPECT_EQ(table.si(0, 0, Dimension::number), 1.5) << text;
        EXPECT_EQ(table.si(1, 1, Dimension::number), 4) << text;
    }
}

TEST(Table, RefusesWithTheLine) {
    const auto message = [](const char* text) { return refusal([&] { first_wavelength(text); }); };
    EXPECT_THAT(message("input,wavelength\n\na,525\n"), HasSubstr("t.csv:3: wavelength: '525' has no unit"));
    EXPECT_THAT(message("input,wavelength (nm)\na,467,5\n"), HasSubstr("t.csv:2: this row has 3 cells"));
    EXPECT_THAT(message("input,wavelength (nm)\na,\"1,550\"\n"), HasSubstr("decimals or thousands"));
    EXPECT_THAT(message("input;wavelength (nm)\na;1.550\nb;467,5\n"), HasSubstr("t.csv:2: the point in '1.550'"));
    EXPECT_THAT(message("input;wavelength (nm)\na;1.550\nb;525\n"), HasSubstr("t.csv:2: the point in '1.550'"));
    EXPECT_EQ(message("input;wavelength (um)\na;1.550\nb;1.064\n"), "");
    EXPECT_THAT(refusal([] { table_of({"PK\3\4\0\0\x08\0\0\0\0\0", 12}); }), HasSubstr("t.csv: this is not text"));
    EXPECT_THAT(message("input,wavelength\na,1 550 nm\n"), HasSubstr("no grouping"));
    EXPECT_THAT(message("input,wavelength\na\n"), HasSubstr("t.csv:2: wavelength: the cell is empty"));
    EXPECT_THAT(message("input,wavelength\n\"a,1 nm\n"), HasSubstr("t.csv:2: a quotation mark"));
    EXPECT_THAT(message("input,colour\na,b\n"), HasSubstr("t.csv:1: the column 'wavelength' is missing"));
    EXPECT_THAT(message("wavelength,Wavelength\n1,2\n"), HasSubstr("two columns"));
    EXPECT_THAT(message("a,1 nm\n"), HasSubstr("no row names the columns"));
    EXPECT_THAT(refusal([] { table_of("input,wavelenght\n").refuse_unknown_columns(); }), HasSubstr("'wavelength'?"));
}

}  // namespace
}  // namespace lightbench
