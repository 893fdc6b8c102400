#include <fmt/format.h>

#include <cmath>

#include "tests/drivers/specimens.hpp"

namespace lightbench::testing {
namespace {

using drivers::Parts;
using ::testing::HasSubstr;
using ::testing::PrintToStringParamName;
using ::testing::ValuesIn;

using AnyDevice = Contract;
INSTANTIATE_TEST_SUITE_P(Contract, AnyDevice, ValuesIn(specimens()), PrintToStringParamName());

TEST_P(AnyDevice, ReadsBackTheTruthAndConnectsWithoutLight) {
    const Parts parts = connect();
    EXPECT_TRUE(rig.events("light_on").empty());
    for (int step = 0; step < 6; ++step) exercise(rig, parts, step);
}

TEST_P(AnyDevice, StaysInStepWithSplitRepliesAndStrayNuls) {
    rig.control("split it chance=30% time=10us");
    rig.control("nul it chance=50%");
    const Parts parts = connect();
    for (int step = 0; step < 4; ++step) exercise(rig, parts, step);
    EXPECT_GT(rig.state("faults"), 0);
}

TEST_P(AnyDevice, NeverTakesALateReplyForTheNext) {
    const Parts parts = connect(timeout_of(100_ms));
    for (int step = 0; step < 4; step += 2) {
        rig.control("delay it " + delay_of(step == 0 ? 125_ms : 225_ms));
        exercise(rig, parts, step);
        exercise(rig, parts, step + 1);
    }
}

Task<> read_something(Parts parts) {
    if (parts.source != nullptr) co_await parts.source->power().read();
    if (parts.shutter != nullptr) co_await parts.shutter->lit();
    if (parts.filter != nullptr) co_await parts.filter->passing();
    if (parts.meter != nullptr) co_await parts.meter->read_channels();
    if (!parts.settings.empty() && parts.axes.empty() && parts.meter == nullptr) co_await parts.settings.front().read();
    if (parts.axes.empty()) co_return;
    if (auto* linear = std::get_if<0>(&parts.axes[0].axis)) co_await (*linear)->position();
    if (auto* rotary = std::get_if<1>(&parts.axes[0].axis)) co_await (*rotary)->position();
    if (auto* piezo = std::get_if<2>(&parts.axes[0].axis)) co_await (*piezo)->position();
}

TEST_P(AnyDevice, StaysInStepWhenACallIsCancelled) {
    const Parts parts = connect();
    rig.control("delay it time=40ms");
    const Job reading = rig.start(read_something(parts));
    rig.until([&] { return rig.state("faults") == 1; });
    reading.cancel();
    for (int step = 0; step < 3; ++step) exercise(rig, parts, step);
}

TEST_P(AnyDevice, TimesOutWhenMuteAndReconnectsAfterBeingUnplugged) {
    const Parts parts = connect(timeout_of(100_ms));
    rig.control("mute it");
    EXPECT_EQ(rig.failure(read_something(parts)).cause(), Cause::timeout);
    rig.control("heal it");
    rig.control("unplug it");
    EXPECT_EQ(rig.failure(read_something(parts)).cause(), Cause::link_lost);
    EXPECT_EQ(rig.failure(device->connect()).cause(), Cause::link_lost);
    rig.control("replug it");
    rig.run(device->connect());
    exercise(rig, parts, 0);

    rig.control("unplug it");
    rig.control("replug it");
    rig.run(device->connect());
    exercise(rig, parts, 1);
}

TEST_P(AnyDevice, RefusesAnotherSerialNumberAndUnknownKeys) {
    EXPECT_THAT(rig.failure(rig.make(GetParam().entry(rig, "serial: X1")).connect()).what(), HasSubstr("not \"X1\""));
    EXPECT_THAT(refusal([&] { rig.make(GetParam().entry(rig, "tmeout: 1 s")); }), HasSubstr("timeout"));
}

TEST_P(AnyDevice, ReplaysWhatItRecorded) {
    rig.run(read_something(connect("record: wire.log")));
    rig.control("unplug it");
    const Parts replayed = rig.connect(fmt::format("{{port: replay:wire.log, driver: {}}}", GetParam().driver));
    rig.run(read_something(replayed));
    EXPECT_THAT(rig.failure(read_something(replayed)).what(), HasSubstr("after the end of the log"));
}

class Gate : public Contract {
protected:
    drivers::LightGate& ready(const std::string& more = "timeout: 2 s") {
        const Parts parts = connect(more);
        if (parts.source == nullptr) return *parts.shutter;
        rig.run(parts.source->power().write(parts.source->power().range.high / 2));
        return *parts.source;
    }
};
INSTANTIATE_TEST_SUITE_P(Contract, Gate, ValuesIn(specimens(Specimen::source | Specimen::shutter)),
                         PrintToStringParamName());

TEST_P(Gate, ConfirmsOnAndOffAndIsWatchedByTheGuardian) {
    drivers::LightGate& gate = ready();
    for (const bool lit : {false, true, true, false, false}) {
        rig.run(gate.set_lit(lit));
        EXPECT_EQ(rig.state("lit"), lit);
        EXPECT_EQ(rig.run(gate.lit()), lit);
    }
    EXPECT_TRUE(
        drivers::driver_of({"it", yaml::Node::parse(File::from_bytes("bench", GetParam().entry(rig)))}).gates_light);
}

TEST_P(Gate, GoesDarkWhileAnotherRequestWaitsForALostReply) {
    drivers::LightGate& gate = ready("timeout: 5 s");
    rig.run(gate.set_lit(true));
    rig.control("drop it");
    const Job waiting = rig.start(gate.lit());
    rig.until([&] { return rig.state("faults") == 1; });
    const Duration asked = monotonic_now();
    rig.run(gate.set_lit(false));
    EXPECT_LT(rig.events("light_off").at(0).time - asked, under_load(200_ms));
    rig.run(waiting.result());
}

TEST_P(Gate, OffWinsOverAnOnAtAnyStage) {
    drivers::LightGate& gate = ready();
    for (int replies = 1; replies < 12; ++replies) {
        const double before = rig.state("faults");
        rig.control(fmt::format("delay it time=2ms count={}", replies));
        const Job on = rig.start(gate.set_lit(true));
        rig.until([&] { return on.done() || rig.state("faults") == before + replies; });
        rig.run(gate.set_lit(false));
        const std::size_t times_lit = rig.events("light_on").size();
        rig.until([&] { return on.done(); });
        EXPECT_FALSE(rig.run(gate.lit())) << replies;
        EXPECT_EQ(rig.events("light_on").size(), times_lit) << replies;
    }
}

TEST_P(Gate, TwoOffsAtOnceLeaveItDark) {
    drivers::LightGate& gate = ready();
    rig.run(gate.set_lit(true));
    const Job first = rig.start(gate.set_lit(false));
    rig.run(gate.set_lit(false));
    rig.run(first.result());
    EXPECT_FALSE(rig.run(gate.lit()));
    EXPECT_EQ(rig.events("light_on").size(), 1);
}

using Source = Contract;
INSTANTIATE_TEST_SUITE_P(Contract, Source, ValuesIn(specimens(Specimen::source)), PrintToStringParamName());

TEST_P(Source, RefusesPowerOutOfRangeAndSetsItWithoutLight) {
    drivers::LightSource& source = *connect().source;
    const drivers::Setting power = source.power();
    for (const double level : {power.range.high * 1.01, -1e-3, std::nan("")}) {
        EXPECT_EQ(rig.failure(power.write(level)).cause(), Cause::out_of_range);
    }
    rig.run(power.write(power.range.high));
    EXPECT_NEAR(rig.run(power.read()) / power.range.high, 1, 1e-9);
    EXPECT_TRUE(rig.run(source.interlock()).ok);
    EXPECT_TRUE(rig.events("light_on").empty());
}

TEST_P(Source, NeverSeemsToGoOffByItself) {
    const Parts parts = connect();
    const drivers::Setting power = parts.source->power();
    rig.run(parts.source->set_lit(true));
    const auto watch = [&](Task<> change) {
        const Job job = rig.start(std::move(change));
        while (!job.done()) ASSERT_TRUE(rig.run(parts.source->lit()));
        rig.run(job.result());
    };
    for (const bool up : {true, false, true}) {
        watch(power.write(up ? power.range.high : power.range.low));
        if (parts.filter != nullptr) watch(parts.filter->set_passing(up));
    }
}

using Filter = Contract;
INSTANTIATE_TEST_SUITE_P(Contract, Filter, ValuesIn(specimens(Specimen::filter)), PrintToStringParamName());

TEST_P(Filter, LightsExactlyTheLinesAskedFor) {
    drivers::TunableFilter& filter = *connect().filter;
    const drivers::Range<Length> band = filter.wavelength_range();
    std::vector<SpectralLine> lines;
    lines.reserve(filter.most_lines() + 1);
    for (int index = 0; index < filter.most_lines(); ++index)
        lines.push_back({band.low + index * 20_nm, 100_percent - index * 10_percent});
    for (const bool passing : {true, false}) {
        rig.run(filter.set_lines(lines));
        if (filter.can_block()) rig.run(filter.set_passing(passing));
        EXPECT_EQ(rig.run(filter.passing()), passing || !filter.can_block());
        const auto held = rig.run(filter.lines());
        ASSERT_EQ(held.size(), lines.size());
        EXPECT_NEAR(held.back().wavelength / 1_nm, lines.back().wavelength / 1_nm, 1e-3);
        EXPECT_NEAR(held.back().amplitude.si(), lines.back().amplitude.si(), 1e-3);
        rig.run(filter.set_lines({}));
        EXPECT_TRUE(rig.run(filter.lines()).empty());
    }
    lines.push_back({band.low});
    for (const auto& wrong : {lines, {{band.low - 1_nm}}, {{band.high + 1_nm}}, {{band.low, 101_percent}}}) {
        EXPECT_EQ(rig.failure(filter.set_lines(wrong)).cause(), Cause::out_of_range);
    }
}

using Axes = Contract;
INSTANTIATE_TEST_SUITE_P(Contract, Axes, ValuesIn(specimens(Specimen::axis)), PrintToStringParamName());

TEST_P(Axes, ReachBothEndsAndRefuseMore) {
    const auto check = [&](auto* axis) {
        const auto [low, high] = axis->travel();
        if (!rig.run(axis->homed())) rig.run(axis->home());
        for (const auto end : {high, low}) {
            rig.run(axis->move_to(end));
            EXPECT_NEAR((rig.run(axis->position()) - end) / (high - low), 0, 3e-3);
        }
        EXPECT_EQ(rig.failure(axis->move_to(high + (high - low) / 1000)).cause(), Cause::out_of_range);
        EXPECT_EQ(rig.failure(axis->move_to(low - (high - low) / 1000)).cause(), Cause::out_of_range);
        rig.run(axis->halt());
    };
    std::visit(check, connect().axes.back().axis);
}

TEST_P(Axes, AreAtRestOnceHalted) {
    Rig slow(GetParam().virtual_bench("0.02"));
    const drivers::NamedAxis named = slow.connect(GetParam().entry(slow)).axes.front();
    const auto check = [&](auto* axis) {
        if (!slow.run(axis->homed())) slow.run(axis->home());
        const Job move = slow.start(axis->move_to(axis->travel().high * 0.9));
        slow.until([&] { return slow.state(named.name) != 0; });
        slow.run(axis->halt());
        const double stopped = slow.state(named.name);
        slow.until([&] { return move.done(); });
        slow.run(sleep_for(10_ms));
        EXPECT_EQ(slow.state(named.name), stopped);
    };
    std::visit(check, named.axis);
}

using Meter = Contract;
INSTANTIATE_TEST_SUITE_P(Contract, Meter, ValuesIn(specimens(Specimen::meter)), PrintToStringParamName());

TEST_P(Meter, FailsOverRangeAndRecovers) {
    const Parts parts = connect();
    rig.control("set it incident 3W");
    EXPECT_THAT(rig.failure(parts.meter->read_channels()).what(), HasSubstr("over range"));
    exercise(rig, parts, 0);
}

TEST_P(Meter, CatchesAWavelengthThatTheHeadIgnores) {
    for (const drivers::Setting& setting : connect().settings) {
        if (setting.name != "wavelength") continue;
        rig.run(setting.write(1064e-9));
        EXPECT_EQ(rig.failure(setting.write(1900e-9)).cause(), Cause::out_of_range);
        EXPECT_DOUBLE_EQ(rig.run(setting.read()), 1064e-9);
        EXPECT_DOUBLE_EQ(rig.state("wavelength"), 1064e-9);
    }
}

/// LIGHTBENCH_SWEEP_POINTS lengthens it.
TEST_P(AnyDevice, SweepsWithNoWrongValueOverABadLink) {
    const Parts parts = connect(timeout_of(75_ms));
    rig.control("drop it chance=1%");
    rig.control("delay it chance=1% " + delay_of(105_ms));
    if (GetParam().has_checksum) rig.control("corrupt it chance=1%");
    const char* asked = std::getenv("LIGHTBENCH_SWEEP_POINTS");
    const int points = asked != nullptr ? std::stoi(asked) : 0;
    for (int step = 0; step < points || rig.state("faults") < 5; ++step)
        ASSERT_NO_FATAL_FAILURE(exercise(rig, parts, step));
}

}  // namespace
}  // namespace lightbench::testing
