#include "calibration/budget.hpp"

#include <gmock/gmock.h>

#include "tests/calibration/test_rig.hpp"

namespace lightbench::calibration {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsSupersetOf;

/// Two flat layers, so that the image is the object's shadow, and what moves it is known without the twin.
class Budget : public ::testing::Test {
protected:
    static twin::Design flat_design() {
        const twin::Layer flat{.relief = twin::Relief(Image({96, 96})),
                               .pitch = 1.6_um,
                               .step = 110_nm,
                               .material = twin::Material::named("fused-silica")};
        return {{{12, 12}, 8_um}, {twin::Gap{40_um}, flat, twin::Gap{40_um}, flat, twin::Gap{40_um}}, {{12, 12}, 8_um}};
    }
    static std::vector<twin::ErrorTerm> movable_in(const twin::Design& design) {
        std::vector<twin::ErrorTerm> terms;
        for (const ErrorGroup& group : error_groups(design)) {
            if (group.key == "object.offset") terms = group.terms;
        }
        return terms;
    }

    TestRig rig;
    const Judge judge{flat_design(), {{rig.optics.objects.at("4"), 525_nm}}, rig.twin};
};

TEST_F(Budget, HasEveryErrorOfTheTwin) {
    std::vector<std::string> labels;
    for (const ErrorGroup& group : error_groups(judge.design())) labels.push_back(label_of_group(group.key));
    EXPECT_THAT(labels, IsSupersetOf({"layer 2's offset", "layer 2's rotation", "etch depth", "rounding of edges",
                                      "gap 2", "beam's tilt", "beam's curvature", "beam's fall-off", "object's offset",
                                      "object's distance", "sensor's distance", "sensor's cover glass", "sensor's blur",
                                      "stray light"}));
}

TEST_F(Budget, CostsAddUpToTheLossAndFallOnTheirCauses) {
    const twin::Errors errors{{"forward.object.x", 4e-6}, {"forward.beam.tilt.x", 0.03}, {"sensor.blur", 4e-6}};
    const std::vector<ErrorGroup> groups = error_groups(judge.design());
    const std::vector<Quality> costs = costs_of(groups, errors, judge);
    double sum = 0;
    std::vector<std::string> costly;
    for (std::size_t index = 0; index < groups.size(); ++index) {
        sum += costs[index].pcc;
        if (costs[index].pcc != 0) costly.push_back(groups[index].key);
    }
    EXPECT_THAT(costly, ElementsAre("beam.tilt", "object.offset", "sensor.blur"));
    EXPECT_NEAR(sum, judge({}).pcc - judge(errors).pcc, 1e-9);
    EXPECT_GT(sum, 0.2);
}

TEST_F(Budget, AStageMakesUpForATiltedBeamButNotForABlockedOne) {
    const twin::Errors tilted{{"forward.beam.tilt.x", 0.06}};
    const std::vector<twin::ErrorTerm> movable = movable_in(judge.design());
    EXPECT_NEAR(best_place(movable, tilted, judge).at("forward.object.x"), -0.06 * 120e-6, 0.5e-6);
    const Remedies for_tilt = remedies_for(tilted, movable, judge);
    EXPECT_GT(for_tilt.stages, 0.2);
    EXPECT_LT(for_tilt.bench + for_tilt.device, 0.01);
    EXPECT_NEAR(remedies_for(tilted, {}, judge).bench, for_tilt.stages, 0.01) << "with no stage";

    const Remedies for_layer = remedies_for({{"layer2.x", 70e-6}}, movable, judge);
    EXPECT_GT(for_layer.device, 0.1);
    EXPECT_LT(for_layer.stages + for_layer.bench, 0.01);
}

TEST(BudgetVerdicts, SayHowMuchIsExplainedAndWhatWouldHelp) {
    EXPECT_THAT(budget_verdicts({{"pcc_design", 0.9},
                                 {"pcc_capture", 0.7},
                                 {"cost.etch.pcc", 0.15},
                                 {"cost.etch.efficiency", 0},
                                 {"remedy.stages", 0},
                                 {"remedy.device", 0.15}}),
                ElementsAre(HasSubstr("explains 75 %"), "only a new wafer would win back 0.150"));
}

}  // namespace
}  // namespace lightbench::calibration
