#include "sim/twin/training/spec.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "sim/twin/cache_key.hpp"
#include "sim/twin/design_parts.hpp"
#include "sim/twin/optics/solver.hpp"

namespace lightbench::twin {
namespace {

constexpr int many = 10'000'000;

int integer_or(const yaml::Node& map, std::string_view key, int least, int most, int otherwise) {
    const auto node = map.find(key);
    return node ? static_cast<int>(node->integer(least, most)) : otherwise;
}

std::vector<int> integers(const yaml::Node& node, int least, int most) {
    std::vector<int> values;
    for (const auto& item : node.one_or_more()) values.push_back(static_cast<int>(item.integer(least, most)));
    return values;
}

DataSet read_data(const yaml::Node& node, std::vector<std::string> keys, const TrainingSpec& spec) {
    const DataSource source = read_data_source(node, std::move(keys));
    DataSet data = load_data(source, spec.design.input, node.source().set(), node["images"].place());
    node.blame([&] { spec.objective->check(data); });
    return data;
}

WavelengthBand read_band(const yaml::Node& node, const Design& design) {
    WavelengthBand band;
    if (node.is_map()) {
        node.allow_keys({"from", "to", "weight"});
        band = {node["from"].as<Length>(), node["to"].as<Length>(), node.get("weight", 1.0)};
    } else {
        band.from = band.to = node.as<Length>();
    }
    if (band.to < band.from || band.weight <= 0) {
        node.fail("the band ends before it starts, or has no weight",
                  "Give the shorter wavelength first, and a weight above zero");
    }
    node.blame([&] {
        for (const Length wavelength : {band.from, band.to}) {
            check(Light{wavelength});
            if (design.slab) {
                design.slab->index(wavelength);
                continue;
            }
            const Path path(design, wavelength, Direction::forward);
            for (int layer = 0; layer < design.layer_count(); ++layer) design.layer(layer).radians_per_unit(wavelength);
        }
    });
    return band;
}

void read_layers(const yaml::Node& root, TrainingSpec& spec) {
    std::vector<int> frozen;
    if (const auto node = root.find("frozen")) frozen = integers(*node, 1, spec.design.layer_count());
    for (int layer = 0; layer < spec.design.layer_count(); ++layer) {
        if (std::ranges::count(frozen, layer + 1) == 0) spec.trained_layers.push_back(layer);
    }
    if (spec.trained_layers.empty()) {
        root["design"].fail("there is no layer to train",
                            "Give the design a layer, and leave at least one out of frozen");
    }

    ReliefRules& rules = spec.relief;
    if (const auto node = root.find("start"))
        rules.start = static_cast<ReliefRules::Start>(node->choice({"design", "flat", "random"}));
    if (const auto node = root.find("levels")) rules.levels = node->integer(2, 65536);
    if (const auto node = root.find("scales")) {
        rules.scales = integers(*node, 1, 4096);
        if (std::ranges::count(rules.scales, 1) != 1)
            node->fail("the scales must hold 1, once", "Write them as [1, 4, 16]");
    }
    for (const int index : spec.trained_layers) {
        const Layer& layer = spec.design.layer(index);
        if (layer.kind == Layer::Kind::phase) continue;
        const yaml::Node levels = root["levels"];
        const auto [lowest, highest] = std::ranges::minmax(layer.relief.values().values());
        if (rules.start == ReliefRules::Start::design &&
            (lowest < 0 || highest > static_cast<float>(*rules.levels - 1))) {
            levels.fail(fmt::format("layer {} has levels from {} to {}, which do not fit in {}", index + 1, lowest,
                                    highest, *rules.levels),
                        "Allow more levels, or write 'start: flat'");
        }
    }
}

void read_schedule(const yaml::Node& root, TrainingSpec& spec) {
    spec.steps = static_cast<int>(root["steps"].integer(1, many));
    spec.batch = integer_or(root, "batch", 1, 4096, spec.batch);
    spec.seed = integer_or(root, "seed", 0, std::numeric_limits<int>::max(), 1);
    spec.learning_rate = root.get("learning_rate", spec.learning_rate);
    if (spec.learning_rate <= 0 || spec.learning_rate > 10)
        root["learning_rate"].fail("the learning rate is not above 0 and at most 10", "Try 0.03");
    if (const auto node = root.find("quantise_from")) spec.quantise_from = read_share(*node);
    if (const auto coarse = root.find("coarse")) {
        coarse->allow_keys({"until", "sampling"});
        spec.coarse_until = read_share((*coarse)["until"]);
        spec.coarse_sampling = (*coarse)["sampling"].as<Length>();
        if (spec.coarse_sampling <= Length()) coarse->fail("the sampling is not above zero", "Try the features' pitch");
    }
}

}  // namespace

TrainingSpec load_training_spec(const File& file) {
    const auto root = yaml::Node::parse(file);
    root.allow_keys({"design", "start", "levels", "scales", "frozen", "data", "test", "wavelengths", "errors", "loss",
                     "steps", "batch", "learning_rate", "quantise_from", "coarse", "seed"});
    TrainingSpec spec{.design = load_design(root["design"].file())};
    read_layers(root, spec);
    read_schedule(root, spec);

    for (const auto& band : root["wavelengths"].one_or_more()) spec.bands.push_back(read_band(band, spec.design));
    if (spec.bands.empty()) root["wavelengths"].fail("there is no wavelength", "List at least one");
    if (const auto errors = root.find("errors")) {
        std::vector<std::string> names;
        const auto keys = range_keys();
        names.reserve(keys.size());
        for (const auto& [name, dimension] : keys) names.push_back(name);
        for (const auto& [name, range] : errors->allow_keys(names).entries())
            spec.errors[name] = range.si(keys.at(name));
    }
    spec.objective = read_objective(root["loss"], spec.design, spec.bands);

    const auto data = root["data"];
    spec.data = read_data(data, {"shift", "flip", "warp"}, spec);
    spec.shift =
        integer_or(data, "shift", 0, std::max(spec.design.input.pixels.rows, spec.design.input.pixels.columns) / 2, 0);
    spec.flip = data.get("flip", false);
    if (const auto warp = data.find("warp")) spec.warp = read_share(*warp);
    if (const auto test = root.find("test")) {
        spec.test_data = read_data(*test, {"every"}, spec);
        spec.test_every = integer_or(*test, "every", 1, many, spec.test_every);
    }

    // A sum, so that it does not matter by which path the files were reached.
    for (const auto& [path, bytes] : file.set().contents()) spec.fingerprint += fingerprint_of<char>(bytes);
    return spec;
}

}  // namespace lightbench::twin
