#include "common/table.hpp"
#include "tests/sim/twin/twin_support.hpp"

namespace lightbench::twin {
namespace {

/// The oracle's reliefs are thin.
Design thin_design(const File& file) {
    Design design = load_design(file);
    design.relief_model = ReliefOptics::thin;
    return design;
}

void expect_cases(const std::filesystem::path& path, std::size_t count) {
    const Twin twin;
    const File file = File::read(path);
    const Table table = Table::read(file, {"design", "input", "wavelength", "direction", "expected", "tolerance"});
    ASSERT_EQ(table.rows(), count);
    for (std::size_t row = 0; row < table.rows(); ++row) {
        const auto named = [&](const char* column) { return file.sibling(table.text(row, table.column(column))); };
        const bool backward = table.text(row, table.column("direction")) == "backward";
        const Light light{
            table.as<Length>(row, table.column("wavelength")), {}, backward ? Direction::backward : Direction::forward};
        const Image image = twin.simulate(thin_design(named("design")), read_fields(named("input")).images[0], light);
        EXPECT_LT(relative_error(image, read_image(named("expected"))),
                  table.si(row, table.column("tolerance"), Dimension::number))
            << named("expected").path();
    }
}

TEST(Reference, EveryCaseIsWithinItsTolerance) { expect_cases(cases_folder() / "cases.csv", 9); }

TEST(Reference, UnusualGeometriesAgreeWithTheOracle) { expect_cases(cases_folder() / "geometries/cases.csv", 10); }

TEST(Reference, BandAgreesWithNineOracleWavelengthsAtSensorResolution) {
    const Twin twin;
    const Design design = thin_design(File::read(cases_folder() / "misaligned.yaml"));
    const Image letter = read_image(File::read(cases_folder() / "letter_f.npy"));
    const Image expected = read_image(File::read(cases_folder() / "misaligned_467.5_band_backward.npy"));
    EXPECT_LT(relative_error(twin.simulate(design, letter, {467.5_nm, 5_nm, Direction::backward}), expected), 0.02);
    EXPECT_GT(relative_error(twin.simulate(design, letter, {467.5_nm, {}, Direction::backward}), expected), 0.05);
}

TEST(Reference, CudaAgreesWithTheCpu) {
    const std::string reason = refusal([] { Twin({.processor = Processor::cuda}); });
    if (!reason.empty()) GTEST_SKIP() << reason;
    const Design design = load_design(File::read(cases_folder() / "misaligned.yaml"));
    const Image input = noise(design.input.pixels, 1, 1);
    const Image on_cpu = Twin({.processor = Processor::cpu}).simulate(design, input, {450_nm});
    EXPECT_LT(relative_error(Twin({.processor = Processor::cuda}).simulate(design, input, {450_nm}), on_cpu), 1e-4);
}

}  // namespace
}  // namespace lightbench::twin
