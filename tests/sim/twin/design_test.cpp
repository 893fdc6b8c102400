#include "tests/sim/twin/twin_support.hpp"

namespace lightbench::twin {
namespace {

TEST(Material, IndicesAgreeWithPublishedValues) {
    EXPECT_NEAR(Material::named("fused-silica").index(467.5_nm), 1.46431, 1e-5);
    EXPECT_NEAR(Material::named("fused-silica").index(627.5_nm), 1.45717, 1e-5);
    EXPECT_NEAR(Material::named("N-BK7").index(587.56_nm), 1.5168, 1e-5);
    EXPECT_NEAR(Material::named("silicon").index(1550_nm), 3.4777, 1e-4);
    EXPECT_EQ(Material::named("1.7").index(750_um), 1.7);
}

TEST(Design, SurvivesBeingSavedAndLoaded) {
    Design design = small_design();
    design.output.rotation = 0.25_deg;
    design.stack.emplace_back(etched_layer(Image({3, 4}, 300), 30_um));
    design.stack.emplace_back(Gap{-20_um, Material::named("1.33")});
    const Design loaded = load_design(FileSet(design_files(design, "it's: odd")).open("it's: odd.yaml"));
    for (int layer = 0; layer < 3; ++layer)
        EXPECT_EQ(loaded.layer(layer).relief.values(), design.layer(layer).relief.values());
    const Image input = noise(design.input.pixels, 1, 1);
    EXPECT_LT(relative_error(Twin().simulate(loaded, input, {500_nm}), Twin().simulate(design, input, {500_nm})), 1e-5);
}

TEST(Design, TurningKeepsTheOuterGapsAndTakingOutKeepsTheDistance) {
    const Design design = small_design();
    const Design turned = turned_round(design);
    EXPECT_EQ(turned.gap(0), design.gap(0));
    EXPECT_EQ(turned.layer(0).offset, (Offset{-3_um, 1_um}));
    EXPECT_EQ(turned_round(turned), design);
    ASSERT_EQ(without_device(design).stack.size(), 1);
    EXPECT_EQ(without_device(design).gap(0).medium, Material());
    EXPECT_NEAR(without_device(design).gap(0).length / 1_um, 410, 1e-9);
}

TEST(Design, MistakesAreRefusedWithTheirLine) {
    const auto refused = [](const std::string& entry) {
        const std::string text =
            "input: {pixels: [2, 2], pitch: 1 um, encodes: field}\noutput: {pixels: [2, 2], pitch: 1 um}\nstack:\n  "
            "- " +
            entry;
        return refusal([&] { load_design(File::from_bytes("d.yaml", text)); });
    };
    for (const auto& [entry, cause] : std::vector<std::pair<std::string, std::string>>{
             {"gap: 5", "unit"},
             {"{gap: 5 um, medium: fused silica}", "fused-silica"},
             {"{gap: 5 um, medum: air}", "medium"},
             {"{gap: 5 um, layer: {flat: [2, 2], pitch: 1 um}}", "its own '-'"},
             {"layer: {pitch: 1 um}", "one of levels, phase and flat"},
             {"layer: {flat: [2, 2], pitch: 0 um}", "above zero"},
             {"layer: {flat: [2, 2], pitch: 1 um, step: 9 nm}", "material"},
             {"layer: {phase: p.npy, pitch: 1 um, step: 9 nm}", "no step"}}) {
        EXPECT_THAT(refused(entry), ::testing::AllOf(HasSubstr("d.yaml:4"), HasSubstr(cause))) << entry;
    }
}

/// A relay lens, and then a device of two layers with a mask on the first and an iris on the second.
Design relayed_design() {
    Design design = small_design();
    design.stack.insert(design.stack.begin(), Gap{300_um});
    const Relief grey(noise({5, 6}, 0.7, 1));
    design.elements = {{.kind = Element::Kind::lens, .after = 1, .focal_length = 500_um},
                       {.kind = Element::Kind::mask, .after = 2, .pitch = 7_um, .real = grey, .imaginary = grey},
                       {.after = 5, .offset = {4_um, 1_um}, .diameter = 30_um}};
    return design;
}

TEST(Elements, ThoseOnTheDeviceTurnRoundWithIt) {
    const Design turned = turned_round(relayed_design());
    EXPECT_EQ(turned.elements[0], relayed_design().elements[0]);
    EXPECT_EQ(turned.elements[1], (Element{.after = 2, .offset = {-4_um, 1_um}, .diameter = 30_um}));
    EXPECT_EQ(turned.elements[2].after, 5);
    EXPECT_EQ(turned.elements[2].real.values()(1, 0), relayed_design().elements[1].real.values()(1, 5));
    EXPECT_EQ(turned_round(turned).elements, relayed_design().elements);
}

TEST(Elements, ThoseOutsideTheDeviceStayWhenItIsTakenOut) {
    const Design bare = without_device(relayed_design());
    EXPECT_EQ(bare.elements, std::vector{relayed_design().elements[0]});
    ASSERT_EQ(bare.stack.size(), 2U);
    EXPECT_EQ(bare.gap(0).length, 300_um);
    EXPECT_NEAR(bare.gap(1).length / 1_um, 410, 1e-9);
}

}  // namespace
}  // namespace lightbench::twin
