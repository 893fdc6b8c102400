// make-schemas SAMPLES SCRATCH OUT writes the JSON Schemas of bench, plan and design files, by watching their parsers.
#include <fmt/format.h>

#include <algorithm>

#include "daemon/analysis/results.hpp"
#include "daemon/daemon.hpp"
#include "daemon/engine/preparation.hpp"
#include "packaging/schemas/probe.hpp"
#include "sim/twin/design.hpp"

namespace lightbench::schemas {
namespace {

namespace fs = std::filesystem;
using daemon::BenchFile;

/// The samples whose names start with `kind`. They lie in the working folder.
std::set<fs::path> samples_of(const std::string& kind) {
    std::set<fs::path> paths;
    for (const fs::path& path : fs::directory_iterator(".")) {
        if (path.filename().string().starts_with(kind + "-")) paths.insert(path);
    }
    return paths;
}

fs::path draft() { return fs::absolute("draft.yaml"); }

Json design_schema() {
    Outline outline;
    const Parser parser = [](const fs::path& path) { twin::load_design(File::read(path)); };
    for (const fs::path& sample : samples_of("design")) probe(outline, read_sample(sample), parser, draft());
    return schema_of(outline);
}

/// Only ideal devices are connected, so nothing is ever opened.
Task<> parse_bench(fs::path path, Executor executor) {
    BenchFile file(path, "data", executor);
    const auto is_ideal = [](const auto& instrument) { return instrument->driver().name.starts_with("ideal-"); };
    if (!std::ranges::all_of(file.instruments, is_ideal)) co_return;
    co_await connect_all(file.instruments);
    const daemon::Bench bench(file);
}

Outline& device_in(Outline& bench) { return only(bench.keys.at("devices").named); }

Outline outline_of_driver(const std::string& driver, const Parser& parser) {
    const Json samples = read_sample("devices.yaml");
    Outline bench;
    Json sample{{"devices", {{"my_device", {{"driver", driver}}}}}};
    listen(bench, sample, parser, draft());
    Json& entry = sample["devices"]["my_device"];
    for (const auto& [key, value] : samples["any"].items()) {
        if (device_in(bench).keys.contains(key)) entry[key] = value;
    }
    if (samples.contains(driver)) entry.update(samples[driver]);
    probe(bench, sample, parser, draft(), "/devices/my_device");
    return device_in(bench);
}

/// `shared` has what was seen of the keys that every driver takes. The others depend on the driver.
Json device_schema(Outline shared, const Parser& parser) {
    std::map<std::string, Outline> drivers;
    for (const drivers::Driver& driver : drivers::all_drivers()) {
        const Outline& own = drivers[driver.name] = outline_of_driver(driver.name, parser);
        if (own.checks_keys) std::erase_if(shared.keys, [&](const auto& key) { return !own.keys.contains(key.first); });
    }
    // Some, such as `limits`, are keyed by the device's parameters, which only the instrument can tell.
    for (auto& [key, outline] : shared.keys) {
        const auto of_ideal_axis = outline.keys.find("position");
        if (of_ideal_axis != outline.keys.end()) outline = {.named = {of_ideal_axis->second}};
    }
    Json schema = schema_of({.keys = shared.keys});
    schema["required"] = {"driver"};
    schema["properties"]["driver"] = {{"enum", shared.keys.at("driver").choices}};
    for (auto& [name, own] : drivers) {
        for (const auto& [key, outline] : shared.keys) own.keys[key] = {};
        const Json is_this_driver = {{"properties", {{"driver", {{"const", name}}}}}, {"required", {"driver"}}};
        schema["allOf"].push_back({{"if", is_this_driver}, {"then", schema_of(own)}});
    }
    return schema;
}

Json bench_schema(const daemon::Loop& loop) {
    Outline outline;
    const Parser parser = [&](const fs::path& path) { loop.wait(parse_bench(path, loop.executor())); };
    for (const fs::path& sample : samples_of("bench")) probe(outline, read_sample(sample), parser, draft());
    Json schema = schema_of(outline);
    schema["properties"]["devices"]["additionalProperties"] = device_schema(device_in(outline), parser);
    return schema;
}

/// Each sample of a plan is read on the bench of the same name. Those are left to the end of the process.
Json plan_schema(const daemon::Loop& loop) {
    Outline outline;
    auto& store = *new store::Store(fs::absolute("data"));
    auto& progress = *new daemon::Progress;
    auto& twin = *new twin::Twin;
    for (const fs::path& sample : samples_of("plan")) {
        const std::string name = sample.filename();
        auto& file = *new BenchFile("bench" + name.substr(name.find('-')), "data", loop.executor());
        loop.wait(connect_all(file.instruments));
        const auto* controller =
            loop.call([&] { return new daemon::Controller(file, loop, store, progress, twin, true); });
        const Parser parser = [&](const fs::path& path) {
            prepare_plan(controller->facilities, File::read(path), false);
        };
        const Json plan = read_sample(sample);
        probe(outline, plan, parser, draft());
        if (!plan.contains("results")) continue;
        for (const std::string& kind : daemon::result_kinds()) {
            Json with_result = plan;
            with_result["results"] = {{"my_result", {{kind, "my_meter.power"}}}};
            probe(outline, with_result, parser, draft(), "/results/my_result");
        }
    }
    return schema_of(outline);
}

void write_schema(const fs::path& folder, const std::string& kind, const Json& keys) {
    Json schema{{"$schema", "http://json-schema.org/draft-07/schema#"},
                {"title", fmt::format("A Lightbench {} file", kind)},
                {"type", "object"}};
    schema.update(keys);
    write_file(folder / (kind + ".json"), schema.dump(2) + "\n");
}

void make_schemas(const fs::path& samples, const fs::path& scratch, const fs::path& out) {
    fs::create_directories(out);
    fs::copy(samples, scratch, fs::copy_options::recursive);
    fs::current_path(scratch);
    fs::create_directory("data");
    const auto& loop = *new daemon::Loop;
    write_schema(out, "design", design_schema());
    write_schema(out, "bench", bench_schema(loop));
    write_schema(out, "plan", plan_schema(loop));
}

}  // namespace
}  // namespace lightbench::schemas

int main(int argc, char** argv) {
    try {
        if (argc != 4) throw std::invalid_argument("usage: make-schemas SAMPLES SCRATCH OUT");
        lightbench::schemas::make_schemas(argv[1], argv[2], std::filesystem::absolute(argv[3]));
    } catch (const std::exception& error) {
        fmt::print(stderr, "{}\n", error.what());
        std::_Exit(1);
    }
    // The loop's threads are still running.
    std::_Exit(0);
}
