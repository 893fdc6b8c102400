#include "daemon/engine/rig.hpp"

namespace lightbench::daemon {

std::vector<Frame> FeedRig::measure(const calibration::Shot& shot) {
    const Catalog& catalog = with_.bench.catalog;
    const OpticalPath& path = with_.bench.optical_path();
    const bool dark = shot.scene.lines.empty();
    Settings changes = dark ? Settings() : path.settings_for(shot.scene);
    changes.push_back(
        {catalog.find(path.camera, Parameter::Role::exposure), shot.exposure ? Value(shot.exposure->si()) : "auto"});
    for (const auto& [name, value] : shot.settings) changes.push_back({&catalog.at(name), value});
    Feed::Request request{order_->plan->fixed, dark, shot.frames};
    for (Assignment& change : changes) {
        change.parameter->check(change.value);
        assign(request.settings, std::move(change));
    }

    const std::int64_t point = with_.loop.call([&] { return order_->feed->add({request}); });
    for (;;) {
        const auto version = with_.progress.version();
        const RunView run = with_.progress.view(reader_.run(order_->run));
        if (run.points > point) return reader_.frames(order_->run, point, path.camera->name());
        if (!run.under_way()) throw why_stopped(run);
        with_.progress.wait(version, 1_s);
    }
}

}  // namespace lightbench::daemon
