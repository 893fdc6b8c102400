#include <gtest/gtest.h>

#include "daemon/engine/step_source.hpp"
#include "daemon/loop.hpp"
#include "daemon/safety/control.hpp"
#include "tests/support.hpp"

namespace lightbench::daemon {
namespace {

class LoopThreadDeathTest : public ::testing::Test {
protected:
    LoopThreadDeathTest() {
        // Forking alone would leave the child without the loop's thread.
        GTEST_FLAG_SET(death_test_style, "threadsafe");
        file.emplace(folder.write("bench.yaml", "devices: {laser: {driver: ideal-source}}"), folder.path(),
                     loop->executor());
        loop->wait(connect_all(file->instruments));
        loop->call([&] { control.emplace(bench.emplace(*file), nullptr); });
    }
    /// The loop ends first, since its tasks use the rest.
    ~LoopThreadDeathTest() override { loop.reset(); }

    testing::ScratchFolder folder;
    std::optional<Loop> loop{std::in_place};
    std::optional<BenchFile> file;
    std::optional<Bench> bench;
    std::optional<Control> control;
};

TEST_F(LoopThreadDeathTest, StateIsRefusedToOtherThreads) {
    const Plan plan(*bench);
    Feed feed(loop->executor(), plan, 0);
    const std::vector<std::pair<const char*, std::function<void()>>> touches{
        {"Lights::", [&] { bench->lights.any_wanted(); }},
        {"Control::holder", [&] { control->holder(); }},
        {"Control::renew", [&] { control->renew("me", false); }},
        {"Feed::close", [&] { feed.close(); }}};
    for (const auto& [name, touch] : touches) {
        loop->call(touch);
        EXPECT_DEATH(touch(), std::string(name) + ".* was called off the loop");
    }
}

TEST_F(LoopThreadDeathTest, TheLoopCannotWaitForItself) {
    EXPECT_DEATH(loop->call([&] { loop->call([] {}); }), "Loop::wait.* was called on the loop");
}

}  // namespace
}  // namespace lightbench::daemon
