#include "drivers/ti/sequence.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "common/array_file.hpp"
#include "common/black_and_white.hpp"
#include "drivers/pattern.hpp"

namespace lightbench::drivers::dlpc900 {
namespace {

constexpr int shortest_exposure_us = 105;
constexpr int longest_time_us = 0xFFFFFF;

int microseconds(const yaml::Node& node, int least) {
    const double time = node.as<Duration>() / 1_us;
    if (time < least - 1e-3 || time > longest_time_us || std::abs(time - std::round(time)) > 1e-3) {
        node.fail("the controller cannot time " + node.text(),
                  fmt::format("Give whole microseconds, from {} us to 16.7 s", least), Cause::out_of_range);
    }
    return static_cast<int>(std::lround(time));
}

std::vector<std::string> shares_of(const std::vector<Patch>& planes, const Mirrors& mirrors) {
    const int columns = mirrors.shape.columns / mirrors.controllers;
    std::vector<std::string> shares(mirrors.controllers);
    for (int index = 0; index < mirrors.controllers; ++index) {
        shares[index] = encode_image(planes, {mirrors.shape.rows, columns}, index * columns);
        shares[index].shrink_to_fit();
    }
    return shares;
}

}  // namespace

Sequence still(const Plane& pattern, const Mirrors& mirrors) {
    require_mirror_shape(pattern.shape(), mirrors.shape);
    // The longest exposure has the fewest repeats, between which the guide does not rule out a gap.
    return {{{.exposure_us = longest_time_us}}, {shares_of({Patch{&pattern}}, mirrors)}};
}

std::vector<std::vector<std::string>> images_of(std::span<const PlacedPattern> patterns, const Mirrors& mirrors) {
    std::vector<std::vector<std::string>> images;
    std::vector<Patch> planes;
    for (const PlacedPattern& placed : patterns) {
        planes.push_back({placed.pattern.get(), placed.top, placed.left});
        if (planes.size() < planes_per_image && &placed != &patterns.back()) continue;
        images.push_back(shares_of(planes, mirrors));
        planes.clear();
    }
    return images;
}

Sequence triggering(const PatternSequence& sequence, const Mirrors& mirrors) {
    // Without a dark time, output 1 would stay high from one pattern to the next.
    const int dark_us = static_cast<int>(std::lround(PatternSequence::gap / 1_us)) - trigger_delay_us;
    const int exposure_us = static_cast<int>(std::lround(sequence.period / 1_us)) - dark_us;
    Sequence encoded{.images = images_of(sequence.patterns, mirrors)};
    for (int index = 0; index < std::ssize(sequence.patterns); ++index)
        encoded.entries.push_back({index, exposure_us, dark_us, true});
    return encoded;
}

SequenceFiles::SequenceFiles(const yaml::Node& options) : place_(options.place()) {
    options.allow_keys({"patterns", "exposure", "dark", "trigger"});
    for (const yaml::Node& name : options["patterns"].one_or_more()) files_.push_back(name.file());
    if (files_.empty()) options["patterns"].fail("the sequence has no patterns", "Name a stack, or a list of images");
    timing_.exposure_us = microseconds(options["exposure"], shortest_exposure_us);
    if (const auto dark = options.find("dark")) timing_.dark_us = microseconds(*dark, 0);
    timing_.clear_after = timing_.dark_us > 0;
    timing_.waits_for_trigger = options.get("trigger", false);
}

Sequence SequenceFiles::encode(const Mirrors& mirrors) const {
    Sequence sequence;
    std::vector<Plane> waiting;
    const auto add_image = [&] {
        std::vector<Patch> planes(waiting.size());
        std::ranges::transform(waiting, planes.begin(), [](const Plane& plane) { return Patch{&plane}; });
        sequence.images.push_back(shares_of(planes, mirrors));
        waiting.clear();
    };
    for (const File& file : files_) {
        const Stack<float> stack = read_images(file);
        for (const Image& image : stack.images) {
            if (sequence.entries.size() == most_patterns)
                throw Error(Cause::too_large, "the controller holds only 400 patterns", "Give fewer", place_);
            try {
                require_mirror_shape(image.shape(), mirrors.shape);
                waiting.push_back(black_and_white(image, stack.full_scale));
            } catch (const Error& error) {
                throw error.at({file.path()});
            }
            sequence.entries.push_back(timing_);
            sequence.entries.back().index = static_cast<int>(sequence.entries.size()) - 1;
            if (waiting.size() == planes_per_image) add_image();
        }
    }
    if (!waiting.empty()) add_image();
    return sequence;
}

}  // namespace lightbench::drivers::dlpc900
