// From a plan's text to its steps, and from those to stored points.
#include <cmath>
#include <set>

#include "tests/daemon/bench_fixture.hpp"

namespace lightbench::daemon {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using enum PointKind;

class PlanTest : public BenchTest {
protected:
    std::vector<Step> steps_of(const std::string& text) {
        const Prepared prepared = prepare_plan(controller->facilities, plan_file(text), false);
        SweepSteps source(*prepared.run->plan);
        std::vector<Step> steps;
        while (auto step = source.at(std::ssize(steps))) steps.push_back(*std::move(step));
        EXPECT_EQ(std::ssize(steps), prepared.forecast.points);
        return steps;
    }

    const Value& value_of(const Step& step, const char* name) {
        return *find_value(step.settings, controller->bench.catalog.find(name));
    }

    std::vector<long> micrometres(const std::vector<Step>& steps, const char* axis) {
        std::vector<long> places;
        places.reserve(steps.size());
        for (const Step& step : steps) places.push_back(std::lround(std::get<double>(value_of(step, axis)) * 1e6));
        return places;
    }
};

TEST_F(PlanTest, ASnakeTurnsAtEachRowAndKeepsItsPlaceInTheGrid) {
    const auto steps = steps_of("{sweep: [y.position: [0 um, 5 um], x.position: [1 um, 2 um, 3 um]], snake: true}");
    EXPECT_THAT(micrometres(steps, "x.position"), ElementsAre(1, 2, 3, 3, 2, 1));
    EXPECT_THAT(micrometres(steps, "y.position"), ElementsAre(0, 0, 0, 5, 5, 5));
    EXPECT_EQ(steps[3].grid_index, 5);
}

TEST_F(PlanTest, AShuffleTakesEachPointOnce) {
    const auto steps = steps_of("{sweep: [x.position: {from: 0 um, to: 96 um, points: 97}], shuffle: 3}");
    const auto places = micrometres(steps, "x.position");
    EXPECT_FALSE(std::ranges::is_sorted(places));
    EXPECT_EQ(std::set(places.begin(), places.end()).size(), 97);
    for (std::size_t index = 0; index < steps.size(); ++index) EXPECT_EQ(steps[index].grid_index, places[index]);
}

TEST_F(PlanTest, DarksAndReferencesComeBeforeTheirPoints) {
    const auto steps = steps_of(R"(
set: {laser.emission: on, y.position: 0 um}
sweep: [x.position: [1 um, 2 um, 3 um, 4 um]]
dark: {every: 3}
reference: {every: 2, set: {y.position: 9 um}})");
    std::vector<PointKind> kinds;
    for (const Step& step : steps) {
        kinds.push_back(step.kind);
        EXPECT_EQ(value_of(step, "laser.emission"), step.kind == dark ? off : on);
    }
    EXPECT_THAT(kinds, ElementsAre(dark, reference, measure, measure, reference, measure, dark, measure));
    EXPECT_THAT(micrometres(steps, "x.position"), ElementsAre(1, 1, 1, 2, 3, 3, 4, 4));
    EXPECT_THAT(micrometres(steps, "y.position"), ElementsAre(0, 9, 0, 0, 9, 0, 0, 0));
}

TEST_F(PlanTest, TheRunUpOfAnApproachMustLieWithinTheLimits) {
    const std::string sweep = "sweep: [x.position: [-1 mm, 0 mm]]\n";
    EXPECT_EQ(steps_of(sweep + "approach: {x.position: -5 um}").size(), 2);
    EXPECT_THAT(testing::refusal([&] { steps_of(sweep + "approach: {x.position: 5 um}"); }), HasSubstr("the approach"));
}

TEST_F(PlanTest, TheForecastCountsExposuresAndSettling) {
    const File plan = plan_file(
        "{sweep: [repeat: 1000, x.position: [0 um, 1 um]], measure: [slow], average: 2, "
        "settle: {x.position: 20 ms}}");
    EXPECT_NEAR(prepare_plan(controller->facilities, plan, false).forecast.duration / 1_s, 2000 * 0.030, 1.5);
}

class EngineTest : public BenchTest {
protected:
    void await_end(store::RunId run) {
        while (controller->engine.find(run)) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }

    std::vector<double> numbers(store::RunId run, const char* name, store::Role role = store::Role::result) {
        std::vector<double> values;
        for (const auto& [point, cell] : reader.cells(run, name, role)) values.push_back(std::get<double>(cell));
        return values;
    }

    const Caller caller{"test", [] { return false; }};
    store::Reader reader{folder.path()};
};

TEST_F(EngineTest, APausedRunGoesOnAtItsFirstMissingPoint) {
    const File plan = plan_file(R"(
set: {laser.emission: on}
sweep: [x.position: {from: 0 um, to: 199 um, points: 200}]
measure: [slow]
results: {place: x.position / 1 um})");
    const store::RunId run = controller->intake.submit(plan, caller, false).run;
    while (reader.run(run).points < 3) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    controller->engine.end(run, store::Status::paused, Error(Cause::cancelled, "paused"));
    EXPECT_LT(reader.run(run).points, 200);
    EXPECT_FALSE(loop->call([&] { return controller->bench.lights.any_wanted(); }));

    controller->intake.resume(run, caller);
    await_end(run);
    EXPECT_EQ(reader.run(run).status, store::Status::completed);
    const std::vector<double> places = numbers(run, "place");
    ASSERT_EQ(places.size(), 200);
    for (int point = 0; point < 200; ++point) EXPECT_NEAR(places[point], point, 1e-9);
}

TEST_F(EngineTest, AScriptsStepsKeepWhatItSetBeforeAndGetThePlansDarks) {
    const File plan = plan_file("{set: {laser.emission: on}, measure: [meter], dark: {every: 2}}");
    const store::RunId run = controller->intake.submit(plan, caller, true).run;
    const Parameter* x = controller->bench.catalog.find("x.position");
    const Parameter* y = controller->bench.catalog.find("y.position");
    EXPECT_EQ(controller->intake.request(run, "test", {{{x, 1e-6}}, {{y, 2e-6}}, {{x, 3e-6}}}).second, 5);
    EXPECT_THAT(testing::refusal([&] { controller->intake.finish(run, "another"); }), HasSubstr("belongs to test"));
    controller->intake.finish(run, "test");
    await_end(run);
    EXPECT_THAT(numbers(run, "x.position", store::Role::asked), ElementsAre(1e-6, 1e-6, 1e-6, 3e-6, 3e-6));
    EXPECT_THAT(numbers(run, "y.position", store::Role::asked), ElementsAre(2e-6, 2e-6, 2e-6));
    EXPECT_EQ(reader.cells(run, "kind", store::Role::about).size(), 2);
}

}  // namespace
}  // namespace lightbench::daemon
