#include <deque>

#include "drivers/motor.hpp"
#include "drivers/supervised_axis.hpp"
#include "tests/drivers/specimens.hpp"

namespace lightbench::testing {
namespace {

using ::testing::HasSubstr;

/// An ELL14 answers only "busy" while it moves, and has no command that ends a move.
std::vector<Specimen> axes_that_can_be_read_on_the_way() {
    std::vector<Specimen> all = specimens(Specimen::axis);
    std::erase_if(all, [](const Specimen& specimen) { return specimen.name == "Ell14"; });
    return all;
}

template <class Q>
auto watched(drivers::Axis<Q>& axis) {
    return drivers::supervised(axis, {.leeway = axis.tolerance().value().si()});
}

/// In real time.
class Runaway : public ::testing::TestWithParam<Specimen> {
protected:
    /// A motor goes on past its target, or sets off the wrong way. A piezo only rises.
    template <class Q>
    void run_away(drivers::Axis<Q>& own, const std::string& name, bool passes_target) {
        const bool is_motor = dynamic_cast<drivers::Motor*>(&own) != nullptr;
        if (!is_motor && passes_target) GTEST_SKIP() << "a piezo's move ends as it reaches its target";
        const std::string key = std::is_same_v<Q, Voltage> && name != "voltage" ? name + "_voltage" : name;
        const auto axis = watched(own);
        const Q leeway = own.tolerance().value();
        const Q start = is_motor ? Q() : 4 * leeway;
        const Q target = passes_target ? 10 * leeway : is_motor && own.travel().low < Q() ? -90 * leeway : Q();
        if (is_motor && target == start) rig.control("set it " + (name.size() == 1 ? name + "_" : "") + "jog 1mm");
        if (!is_motor) rig.run(axis->move_to(start));
        const double edge = std::max(rig.state(key), target.si()) + leeway.si();

        rig.control("set it runaway forwards");
        const Job move = rig.start(axis->move_to(target));
        rig.until([&] { return rig.state(key) > edge; });
        const Duration left = monotonic_now();
        EXPECT_THAT(rig.failure(move.result()).what(), HasSubstr("strayed"));
        const Duration taken = monotonic_now() - left;
        RecordProperty(passes_target ? "past_target_ms" : "wrong_way_ms", static_cast<int>(taken / 1_ms));
        EXPECT_LT(taken, under_load(200_ms));

        // Nothing that a host can send stops an open-loop amplifier whose output drifts.
        if (std::is_same_v<Q, Voltage>) return;
        rig.run(axis->position());
        const double stopped = rig.state(key);
        rig.run(sleep_for(30_ms));
        EXPECT_EQ(rig.state(key), stopped);
        EXPECT_EQ(rig.run(axis->homed()), !is_motor);
    }

    void check(bool passes_target) {
        const drivers::NamedAxis named = rig.connect(GetParam().entry(rig)).axes.front();
        std::visit([&](auto* axis) { run_away(*axis, named.name, passes_target); }, named.axis);
    }

    static Specimen homed(Specimen specimen) {
        const auto says = [&](const char* word) { return specimen.emulator.find(word) != std::string::npos; };
        if (!says("homed") && !says("mdt693") && !says("kpz101")) specimen.emulator += ", homed: on";
        return specimen;
    }

    Rig rig{homed(GetParam()).virtual_bench("1")};
};
INSTANTIATE_TEST_SUITE_P(Contract, Runaway, ::testing::ValuesIn(axes_that_can_be_read_on_the_way()),
                         ::testing::PrintToStringParamName());

TEST_P(Runaway, TheWrongWayIsHalted) { check(false); }
TEST_P(Runaway, PastTheTargetIsHalted) { check(true); }

TEST(Supervision, LetsSoundMovesBeWhateverTheirLengthAndTheLink) {
    Rig rig("{time_factor: 0.3, instruments: {it: {emulate: thorlabs-bsc203, homed: on}}}");
    const auto axis =
        watched(axis_of<Length>(rig.connect("{driver: thorlabs-bsc203, stage: NanoMax-300, port: virtual:it}")));
    for (const Length target : {200_um, 199.9_um, 199.95_um, 190_um, 50_um, 51_um}) rig.run(axis->move_to(target));
    rig.control("set it x_jog 100um");
    rig.control("set it slow_start on");
    rig.run(axis->move_to(100_um));
    EXPECT_NEAR(rig.state("x"), 100e-6, 1e-9);
}

TEST(Supervision, ReadsTheLoadWhileAMoveUpTakesUpItsSlack) {
    Rig rig = Rig::of("thorlabs-bsc203, homed: on");
    auto& own = axis_of<Length>(rig.connect("{driver: thorlabs-bsc203, stage: NanoMax-300, port: virtual:it}"));
    const auto axis = watched(own);
    auto& motor = dynamic_cast<drivers::Motor&>(*axis);
    rig.run(axis->move_to(200_um));
    rig.control("set it slow_start on");
    for (const bool is_direct : {false, true}) {
        rig.run(motor.move_directly({.target = 100e-6, .play = 8e-6}));
        const Job move = rig.start(is_direct ? motor.move_directly({.target = 200e-6}) : axis->move_to(200_um));
        Length lowest = 200_um;
        while (!rig.run(move.wait(10_ms))) lowest = std::min(lowest, rig.run(own.position()));
        rig.run(move.result());
        EXPECT_GT(lowest, 99.9_um);
        EXPECT_NEAR(rig.run(axis->position()) / 1_um, 200, 0.01);
    }
}

/// It gives these readings in turn, and its move ends with the last.
class Scripted : public drivers::Axis<Angle> {
public:
    explicit Scripted(std::deque<double> degrees) : degrees_(std::move(degrees)) {}

    drivers::Range<Angle> travel() const override { return {0_deg, 360_deg}; }
    Duration move_time(Angle) const override { return 0_s; }
    Task<> move_to(Angle) override {
        while (degrees_.size() > 1) co_await sleep_for(1_ms);
    }
    Task<Angle> position() override {
        const double next = degrees_.front();
        if (degrees_.size() > 1) degrees_.pop_front();
        co_return next * 1_deg;
    }
    Task<> halt() override {
        was_halted = true;
        co_return;
    }
    Task<> home() override { co_return; }
    Task<bool> homed() override { co_return true; }

    bool was_halted = false;

private:
    std::deque<double> degrees_;
};

TEST(Supervision, TellsAStrayFromACorruptReadingAndACounterThatWraps) {
    Rig rig("instruments: {}");
    const auto strays = [&](double target, std::deque<double> readings) {
        Scripted own(std::move(readings));
        const auto axis = drivers::supervised<Angle>(own, {.leeway = (1_deg).si()});
        const Job move = rig.start(axis->move_to(target * 1_deg));
        rig.run(move.wait(10_s));
        return own.was_halted;
    };
    EXPECT_FALSE(strays(50, {10, 10, 20, 170, 30, 40, 50}));
    EXPECT_FALSE(strays(50, {45, 10, 10, 10, 30, 50}));
    EXPECT_FALSE(strays(10, {350, 350, 355, 2, 5, 10}));
    EXPECT_FALSE(strays(360, {340, 340, 350, 0, 0, 0}));
    EXPECT_TRUE(strays(50, {10, 10, 30, 55, 56, 57, 58}));
    EXPECT_TRUE(strays(50, {2, 2, 358, 355, 350, 345}));
}

class ScriptedServo final : public Scripted, public drivers::Motor {
public:
    using Scripted::Scripted;

    Mechanics mechanics() const override { return {.acceleration = (1000_deg).si(), .backlash = (1_deg).si()}; }
    std::string speed_name() const override { return "speed"; }
    double usual_speed() const override { return (100_deg).si(); }
    Duration query_time() const override { return 0_s; }
    bool has_slack() const override { return false; }
    Task<> move_directly(DirectMove move) override { return move_to(Angle::from_si(move.target)); }
    Task<> halt_abruptly() override { return halt(); }
};

TEST(Supervision, LetsAServoOvershootOnBothLegsOfASmallStepDown) {
    Rig rig("instruments: {}");
    const auto strays = [&](std::deque<double> readings) {
        ScriptedServo own(std::move(readings));
        const auto axis = drivers::supervised<Angle>(own, {.leeway = (0.1_deg).si()});
        const Job move = rig.start(axis->move_to(9.99_deg));
        rig.run(move.wait(10_s));
        return own.was_halted;
    };
    EXPECT_FALSE(strays({10, 10, 8.5, 8.5, 9.5, 10.5, 10.5, 9.99, 9.99}));
    EXPECT_TRUE(strays({10, 10, 8, 8, 8, 8}));
    EXPECT_TRUE(strays({10, 10, 11, 11, 11, 11}));
}

}  // namespace
}  // namespace lightbench::testing
