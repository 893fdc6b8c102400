#include "daemon/plan/data_set.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "daemon/bench/projector_field.hpp"
#include "drivers/grey_projector.hpp"
#include "sim/twin/study/data_set.hpp"

namespace lightbench::daemon {

std::vector<Value> pictures_in(const yaml::Node& node, const Parameter& pattern) {
    if (drivers::levels_of(pattern.instrument->parts()) > 0)
        node.fail("a data set holds brightnesses, and not a modulator's levels", "List the patterns' files instead");
    const twin::DataSource source = twin::read_data_source(node, {});
    const auto field = ProjectorField::of(*pattern.instrument);
    if (!field) {
        node.fail("the bench file does not say where on the mirrors a data set's images go",
                  "Give " + pattern.instrument->name() + " a 'field', such as {pixels: [28, 28], mirrors: 2}");
    }
    const twin::DataSet data = twin::load_data(source, {.pixels = field->pixels, .encodes = twin::Encoding::amplitude},
                                               node.source().set(), node["images"].place());
    const std::string name = source.images.filename();
    std::vector<Value> pictures;
    pictures.reserve(data.amplitudes.size());
    for (std::size_t index = 0; index < data.amplitudes.size(); ++index) {
        Image image(field->pixels);
        std::ranges::transform(data.amplitudes[index].values(), image.data(), [](auto value) { return value.real(); });
        try {
            Picture picture = pattern.picture(fmt::format("{} #{}", name, data.numbers[index]), image);
            if (!data.labels.empty()) picture.label = data.labels[index];
            pictures.emplace_back(std::move(picture));
        } catch (const Error& error) {
            node.fail(fmt::format("{} (number {})", error.problem(), data.numbers[index]),
                      "Add 'binarize', with the threshold that the design was trained for");
        }
    }
    return pictures;
}

}  // namespace lightbench::daemon
