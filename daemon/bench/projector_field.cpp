#include "daemon/bench/projector_field.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace lightbench::daemon {
namespace {

constexpr int most_mirrors = 16384;

Shape pair_in(const yaml::Node& node, int least) {
    const auto counts = node.items(2);
    return {static_cast<int>(counts[0].integer(least, most_mirrors)),
            static_cast<int>(counts[1].integer(least, most_mirrors))};
}

}  // namespace

std::optional<ProjectorField> ProjectorField::of(const Instrument& projector) {
    const auto node = projector.options().find("field");
    if (!node) return std::nullopt;
    if (projector.parts().projector == nullptr) node->fail("only a projector has a field", "Remove it");
    node->allow_keys({"pixels", "layout", "mirrors", "spacing", "corner"});
    ProjectorField field{projector.parts().projector->shape(), pair_in((*node)["pixels"], 1)};
    const auto layout = node->find("layout");
    field.layout = layout ? pair_in(*layout, 1) : field.pixels;
    if (layout && field.layout.size() != field.pixels.size())
        layout->fail("the layout does not have one place for each pixel", "Give rows and columns with that product");
    field.side = static_cast<int>((*node)["mirrors"].integer(1, most_mirrors));
    const auto spacing = node->find("spacing");
    field.spacing = spacing ? static_cast<int>(spacing->integer(field.side, most_mirrors)) : field.side;

    const Shape extent = field.extent();
    const Shape spare{field.mirrors.rows - extent.rows, field.mirrors.columns - extent.columns};
    const auto corner = node->find("corner");
    const auto [top, left] = corner ? pair_in(*corner, 0) : Shape{spare.rows / 2, spare.columns / 2};
    if (top > spare.rows || left > spare.columns || std::min(spare.rows, spare.columns) < 0) {
        node->fail(fmt::format("the field of {} x {} mirrors reaches past the array of {} x {}", extent.rows,
                               extent.columns, field.mirrors.rows, field.mirrors.columns),
                   "Make it smaller, or move its corner");
    }
    field.top = top;
    field.left = left;
    return field;
}

Shape ProjectorField::extent() const {
    return {(layout.rows - 1) * spacing + side, (layout.columns - 1) * spacing + side};
}

std::shared_ptr<const drivers::Pattern> ProjectorField::on_mirrors(const drivers::Pattern& picture) const {
    const auto pattern = std::make_shared<drivers::Pattern>(mirrors);
    for (int pixel = 0; pixel < std::ssize(picture.values()); ++pixel) {
        if (picture.data()[pixel] == 0) continue;
        const int y = top + pixel / layout.columns * spacing;
        const int x = left + pixel % layout.columns * spacing;
        for (int row = y; row < y + side; ++row) std::fill_n(pattern->row(row) + x, side, picture.data()[pixel]);
    }
    return pattern;
}

drivers::PlacedPattern place(const std::shared_ptr<const drivers::Pattern>& picture,
                             const std::optional<ProjectorField>& field) {
    if (!field || picture->shape() != field->pixels) return {picture};
    ProjectorField alone = *field;
    alone.mirrors = field->extent();
    alone.top = alone.left = 0;
    return {alone.on_mirrors(*picture), field->top, field->left};
}

}  // namespace lightbench::daemon
