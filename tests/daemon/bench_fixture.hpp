#pragma once

#include "daemon/daemon.hpp"
#include "tests/support.hpp"

namespace lightbench::daemon {

/// The real engine and store, on ideal devices.
class BenchTest : public ::testing::Test {
protected:
    BenchTest() {
        file.emplace(folder.write("bench.yaml", R"(
devices:
  x: {driver: ideal-axis, limits: {position: [-1 mm, 1 mm]}}
  y: {driver: ideal-axis}
  meter: {driver: ideal-meter}
  slow: {driver: ideal-meter, exposure: 5 ms}
  laser: {driver: ideal-source}
)"),
                     folder.path(), loop->executor());
        loop->wait(connect_all(file->instruments));
        loop->call([&] { controller.emplace(*file, *loop, store, progress, twin, true); });
        loop->wait(controller->bench.lights.start(nullptr));
    }
    /// The loop ends first, since its tasks use the rest.
    ~BenchTest() override {
        controller->engine.stop(store::Status::aborted, Error(Cause::cancelled, "the test is over"), true);
        loop.reset();
    }

    static File plan_file(const std::string& text) { return File::from_bytes("plan.yaml", text); }

    testing::ScratchFolder folder;
    store::Store store{folder.path()};
    Progress progress;
    twin::Twin twin;
    std::optional<Loop> loop{std::in_place};
    std::optional<BenchFile> file;
    std::optional<Controller> controller;
};

}  // namespace lightbench::daemon
