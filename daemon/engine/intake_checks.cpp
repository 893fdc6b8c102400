// Turns a plan, new or stored, into an order, and refuses one that the bench or its calibrations cannot serve.
#include <fmt/format.h>

#include <algorithm>

#include "calibration/chip/chip.hpp"
#include "daemon/bench/loaded_files.hpp"
#include "daemon/bench/optics_file.hpp"
#include "daemon/engine/baseline.hpp"
#include "daemon/engine/calibrations.hpp"
#include "daemon/engine/intake.hpp"

namespace lightbench::daemon {
namespace {

Error other_bench(const store::Run& run, const std::string& change) {
    return {Cause::bad_input, fmt::format("this is not the bench of run {}: {}", run.id, change),
            "Resume it on the bench in " + run.bench_path + " as it was, or start a new run"};
}

void require_same_bench(store::Reader& reader, const store::Run& run, const Bench& bench) {
    const auto now = under(relief_model_in(run.bench), bench.identity());
    for (const auto& [name, then] : run.bench) {
        const auto found = now.find(name);
        if (name.ends_with(".firmware") || (found != now.end() && found->second == then)) continue;
        throw other_bench(run, fmt::format("{} was '{}' and is {}", name, then,
                                           found == now.end() ? "gone" : "'" + found->second + "'"));
    }
    if (const std::string change = change_between(facts_of_run(reader, run.id), bench.facts); !change.empty())
        throw other_bench(run, change);
}

/// A new choice of a selector is harmless, unless a `*` in the sweep takes it in, or a score is made from all objects.
void require_same_choices(const store::Run& run, const Plan& plan) {
    const auto selectors = yaml::Node::parse(plan.source.value().set().open(run.bench_path)).find("selectors");
    const auto keeps_its_order = [&](const Series& series) {
        const auto entry = selectors ? selectors->find(series.parameter().name) : std::nullopt;
        if (!entry || plan.source->bytes().find('*') == std::string_view::npos) return true;
        const std::vector<std::string>& choices = series.parameter().choices;
        std::vector<std::ptrdiff_t> places;
        for (const auto& [choice, node] : entry->entries()) {
            if (const auto found = std::ranges::find(choices, choice); found != choices.end())
                places.push_back(found - choices.begin());
        }
        return std::ranges::is_sorted(places);
    };
    const auto is_the_same = [&](const store::SweepAxis& axis, const Sweep::Entry& entry) {
        return axis.size == entry.size && std::ranges::all_of(entry.series, keeps_its_order);
    };
    if (!std::ranges::equal(run.axes, plan.sweep.entries(), is_the_same))
        throw other_bench(run, "a selector that the run sweeps has other choices");
    if (!plan.compare) return;
    for (const std::string& object : plan.bench.optical_path().object->choices) {
        if (!run.bench.contains("object = " + object))
            throw other_bench(run, "the new object '" + object + "' would change pcc_capture_others");
    }
}

/// Where the axes stood while the sensor was registered. No value if it has not been.
std::optional<Settings> calibrated_positions(store::Reader& reader, const Plan& plan) {
    const auto entries = reader.calibrations();
    const auto newest = std::find_if(entries.rbegin(), entries.rend(), [&](const store::CalibrationEntry& entry) {
        const calibration::Record* used = find(plan.records, entry.record.subject);
        return used != nullptr && used->id == entry.record.id && used->subject.kind == "registration";
    });
    if (newest == entries.rend()) return std::nullopt;
    const Catalog& catalog = plan.bench.catalog;
    Settings positions = newest->run != 0 ? stored_baseline(reader, newest->run, catalog) : Settings();
    for (const Assignment& setting : catalog.expanded(plan.bench.optical_path().calibration_settings))
        assign(positions, setting);
    return positions;
}

/// Whether any of its points has the device out of the beam.
bool takes_references(const Plan& plan) {
    const Parameter* device = plan.bench.optical_path().device;
    if (plan.interleaving.reference_every > 0 && find_value(plan.reference_settings, device) != nullptr) return true;
    for (const Sweep::Entry& entry : plan.sweep.entries()) {
        for (const Series& series : entry.series) {
            for (std::int64_t index = 0; &series.parameter() == device && index < series.size(); ++index) {
                if (series[index] == Value("out")) return true;
            }
        }
    }
    return false;
}

/// The records become the run's, and its plan follows them.
void adopt(store::Reader& reader, Order& order, calibration::Records records, const calibration::Conditions& now) {
    const auto plan = std::make_shared<Plan>(*order.plan);
    order.records = plan->records = std::move(records);
    if (plan->bench.path && (plan->compare || plan->classify)) plan->calibrated_gain = now.at("camera.gain");
    if (plan->compare) plan->calibrated_positions = calibrated_positions(reader, *plan);
    order.plan = plan;
}

void add_warnings(Forecast& forecast, const Plan& plan, const std::filesystem::path& folder) {
    const auto room = DataSize::from_si(static_cast<double>(std::filesystem::space(folder).available));
    if (forecast.disk > room) {
        forecast.warnings.push_back(
            fmt::format("the run needs about {:.0f} MB and the disk has {:.0f} MB: it will stop there, "
                        "until you make room and resume it",
                        forecast.disk / 1_MB, room / 1_MB));
    }
    if (plan.classify && !plan.classify->calibrated)
        forecast.warnings.emplace_back("the plan classifies without calibration, as if the bench were as drawn");
    if (plan.compare && plan.bench.optical_path().device != nullptr && forecast.points > 0 && !takes_references(plan))
        forecast.warnings.emplace_back("the plan never takes the device out, so no efficiency is measured");
    const auto is_gate = [](const Parameter& parameter) {
        return parameter.role == Parameter::Role::gate && !parameter.instrument->options().find("follows");
    };
    for (const Parameter& gate : plan.bench.catalog.all()) {
        if ((plan.compare || (plan.classify && plan.bench.path)) && is_gate(gate) && !plan.names(&gate))
            forecast.warnings.push_back("the plan does not turn " + gate.name + " on");
    }
}

}  // namespace

Settings Intake::present() const {
    with_.loop.wait(connect_all(with_.bench.instruments()));
    return with_.loop.wait(with_.bench.snapshot());
}

std::shared_ptr<Plan> Intake::read_plan(const File& file, bool adaptive) const {
    require_unchanged_files(with_.bench.file);
    return std::make_shared<Plan>(file, with_.bench, adaptive);
}

void Intake::start_comparing(Order& order) const {
    const OpticalPath& path = with_.bench.optical_path();
    order.comparing = {
        path.camera->name(),
        std::make_shared<calibration::Comparer>(under(order.relief_model, path.optics), order.records, twin_), nullptr,
        takes_references(*order.plan)};
}

void Intake::start_classifying(Order& order) const {
    ClassifierSource source{.bench = with_.bench.file.root, .relief_model = order.relief_model};
    const Instrument& detector = order.plan->classify.value().readout->detector();
    if (detector.parts().camera != nullptr) source.cameras[detector.name()] = detector.parts().camera->format();

    order.comparing = {.camera = detector.name(), .classifier = classifier_of(source, order.records, twin_)};
}

void Intake::check_samples(const Order& order, const std::function<void(const SampleVisitor&)>& for_each,
                           const calibration::Conditions& now) const {
    const calibration::Classifier& classifier = *order.comparing.value().classifier;
    std::set<calibration::Subject> needed;
    for_each([&](const calibration::Sample& sample) {
        const std::size_t before = needed.size();
        if (order.plan->classify.value().calibrated)
            std::ranges::move(classifier.needed_for(sample), std::inserter(needed, needed.end()));
        if (needed.size() > before) {
            store::Reader reader(with_.store.folder());
            require_all(reader, order.records, needed, now);
        }
        classifier.check(sample);
    });
}

void Intake::check_scenes(const Order& order, const std::vector<calibration::Scene>& scenes,
                          const calibration::Conditions& now) const {
    std::set<calibration::Subject> needed;
    for (const calibration::Scene& scene : scenes) {
        for (auto& subject : calibration::needed_for(with_.bench.path->optics, scene))
            needed.insert(std::move(subject));
    }
    store::Reader reader(with_.store.folder());
    require_all(reader, order.records, needed, now);
    for (const calibration::Scene& scene : scenes) order.comparing->comparer->check(scene);
}

Forecast Intake::prepare(Order& order, bool adaptive) const {
    const Settings settings = present();
    store::Reader reader(with_.store.folder());
    const std::optional<Classifying> classify = order.plan->classify;
    calibration::Conditions now;
    if (with_.bench.path || classify) {
        now = conditions_for(*order.plan, settings);
        calibration::Records records = records_in_force(reader, now, order.plan->compare || classify);
        if (classify && !classify->calibrated)
            std::erase_if(records, [](const auto& entry) {
                return !calibration::is_of_camera(entry.first) && entry.first.kind != calibration::couplers_kind;
            });
        adopt(reader, order, std::move(records), now);
    }
    const Plan& plan = *order.plan;
    Forecast forecast;
    if (!adaptive) forecast = rehearse(plan, settings);
    add_warnings(forecast, plan, with_.store.folder());
    if (classify) {
        yaml::Node::parse(*plan.source)["classify"].blame([&] {
            start_classifying(order);
            if (!adaptive) check_samples(order, std::bind_front(for_each_sample, std::cref(plan)), now);
        });
    }
    if (!plan.compare) return forecast;
    try {
        start_comparing(order);
        if (!adaptive) check_scenes(order, scenes_of(plan), now);
    } catch (const Error& error) {
        throw error.at(yaml::Node::parse(*plan.source)["compare"].place());
    }
    return forecast;
}

Forecast Intake::check(const File& plan) const {
    Order order{.plan = read_plan(plan, false)};
    return prepare(order, false);
}

std::shared_ptr<Order> Intake::restore(const store::Run& run, const std::string& client) const {
    if (run.kind != "plan" && run.kind != "adaptive") {
        throw Error(Cause::bad_input, fmt::format("a run of the kind '{}' cannot be resumed", run.kind),
                    "Start it again");
    }
    store::Reader reader(with_.store.folder());
    require_same_bench(reader, run, with_.bench);
    const bool adaptive = run.kind == "adaptive";
    const auto plan = read_plan(reader.files(run.id).open(run.plan_path), adaptive);
    require_same_choices(run, *plan);
    const auto order = std::make_shared<Order>(
        Order{run.id, client, plan, run.points, stored_baseline(reader, run.id, with_.bench.catalog)});
    order->relief_model = relief_model_in(run.bench);
    const Settings settings = present();
    if (with_.bench.path || plan->classify) {
        const calibration::Conditions now =
            under(order->relief_model, conditions_for(*plan, order->baseline.empty() ? settings : order->baseline));
        adopt(reader, *order, records_of_run(reader, run.id, now), now);
    }
    if (adaptive) {
        order->feed = std::make_shared<Feed>(with_.loop.executor(), plan->interleaving.locate(run.points).first);
        order->last_request = last_request(reader, run, *order->plan);
    } else {
        rehearse(*order->plan, settings, run.points);
    }
    if (plan->compare) start_comparing(*order);
    if (plan->classify) start_classifying(*order);
    return order;
}

}  // namespace lightbench::daemon
