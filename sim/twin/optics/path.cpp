#include "sim/twin/optics/path.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "sim/twin/optics/elements.hpp"

namespace lightbench::twin {
namespace {

/// Lengths closer than this are equal; it absorbs rounding.
constexpr double negligible = 1e-14;

/// Stands for no limit, and is still a number to compute with.
constexpr double boundless = 1e3;

struct Plane {
    int layer;
    PerAxis<Cells> cells;
};

PerAxis<Cells> cells_of(Shape shape, Length pitch, const Offset& offset) {
    if (shape.rows < 1 || shape.columns < 1 || !(pitch > Length()) ||
        !std::isfinite((offset.x + offset.y + pitch).si())) {
        throw Error(Cause::bad_input, "a plane of the design has no size, or no finite position",
                    "Give each plane pixels, a positive pitch and a finite offset");
    }
    return {Cells::uniform(shape.rows, pitch.si(), offset.y.si()),
            Cells::uniform(shape.columns, pitch.si(), offset.x.si())};
}

/// Where all of `planes` overlap. The end lies before the start if they do not.
std::pair<double, double> overlap(const std::vector<Plane>& planes, int axis) {
    double start = -HUGE_VAL;
    double end = HUGE_VAL;
    for (const Plane& plane : planes) {
        start = std::max(start, plane.cells[axis].centre + plane.cells[axis].edges.front());
        end = std::min(end, plane.cells[axis].centre + plane.cells[axis].edges.back());
    }
    return {start, end};
}

Cells common_cells(const std::vector<Plane>& planes, int axis) {
    if (planes.size() == 1) return planes.front().cells[axis];
    const auto [start, end] = overlap(planes, axis);
    Cells common{(start + end) / 2};
    for (const Plane& plane : planes) {
        for (const double edge : plane.cells[axis].edges) {
            common.edges.push_back(std::min(std::max(plane.cells[axis].centre + edge, start), end) - common.centre);
        }
    }
    std::ranges::sort(common.edges);
    const auto repeats = std::ranges::unique(common.edges, [](double a, double b) { return b - a < negligible; });
    common.edges.erase(repeats.begin(), repeats.end());
    return common;
}

Screen joined(const std::vector<Plane>& planes) {
    Screen screen{{common_cells(planes, y_axis), common_cells(planes, x_axis)}};
    for (const Plane& plane : planes) {
        Sheet& sheet = screen.sheets.emplace_back(Sheet{plane.layer});
        for (const int axis : {y_axis, x_axis}) {
            const Cells& own = plane.cells[axis];
            const Cells& common = screen.cells[axis];
            for (int cell = 0, feature = 0; cell < common.count(); ++cell) {
                const double middle = common.centre - own.centre + (common.edges[cell] + common.edges[cell + 1]) / 2;
                while (feature + 1 < own.count() && own.edges[feature + 1] < middle) ++feature;
                sheet.features[axis].push_back(feature);
            }
        }
    }
    return screen;
}

/// No value for a lens with no rim.
std::optional<PerAxis<Cells>> cells_of(const Element& element) {
    if (element.kind == Element::Kind::mask) return cells_of(element.real.shape(), element.pitch, element.offset);
    if (element.diameter > Length()) return cells_of({1, 1}, element.diameter, element.offset);
    if (element.kind == Element::Kind::lens) return std::nullopt;
    return PerAxis<Cells>{cells_of({1, 1}, element.height, element.offset)[y_axis],
                          cells_of({1, 1}, element.width, element.offset)[x_axis]};
}

Angle rotation_of(const Design& design, int layer) {
    return layer == Sheet::input ? Angle() : design.layer(layer).rotation;
}

/// With the design's elements of these indices. Round ones may touch a layer that turns, and are put on its axes.
Screen joined(std::vector<Plane> planes, const std::vector<int>& elements, const Design& design) {
    if (elements.empty()) return joined(planes);
    const std::size_t sheets = planes.size();
    const Angle rotation = sheets == 0 ? Angle() : rotation_of(design, planes[0].layer);
    const Offset pivot = rotation == Angle() ? Offset() : design.layer(planes[0].layer).offset;
    const auto turned = [&](const Offset& point, Angle angle) {
        const auto arm = std::complex((point.x - pivot.x).si(), (point.y - pivot.y).si()) * std::polar(1.0, angle.si());
        return Offset{pivot.x + Length::from_si(arm.real()), pivot.y + Length::from_si(arm.imag())};
    };
    std::vector<Element> placed;
    for (const int index : elements) {
        Element& element = placed.emplace_back(design.elements[index]);
        element.offset = turned(element.offset, -rotation);
        if (const auto cells = cells_of(element)) planes.push_back({index, *cells});
    }
    Screen screen =
        planes.empty() ? Screen{cells_of({1, 1}, Length::from_si(boundless), placed[0].offset)} : joined(planes);
    screen.has_stops = planes.size() > sheets;
    for (const Sheet& sheet : std::span(screen.sheets).subspan(sheets)) {
        if (design.elements[sheet.layer].kind == Element::Kind::mask) screen.masks.push_back(sheet);
    }
    screen.sheets.resize(sheets);

    auto& [y, x] = screen.cells;
    for (const Element& element : placed) {
        const PerAxis<double> centre{element.offset.y.si() - y.centre, element.offset.x.si() - x.centre};
        if (element.diameter > Length()) screen.discs.push_back({centre, element.diameter.si() / 2});
        if (element.kind != Element::Kind::lens) continue;
        if (!std::isnormal(element.focal_length.si()) || !std::isfinite(centre[y_axis] + centre[x_axis]))
            throw Error(Cause::bad_input, "a lens has no finite position or focal length", "Give it both");
        screen.lenses.push_back({centre, element.focal_length.si()});
    }
    const Offset centre = turned({Length::from_si(x.centre), Length::from_si(y.centre)}, rotation);
    x.centre = centre.x.si();
    y.centre = centre.y.si();
    return screen;
}

/// Gaps in one medium add up, so a negative one cancels a positive one exactly.
void add_gap(Space& space, const Gap& gap, Length wavelength) {
    if (!std::isfinite(gap.length.si())) throw Error(Cause::bad_input, "a gap is not finite", "Give it a length");
    const double cutoff = gap.medium.index(wavelength) / wavelength.si();
    auto* const end = space.slabs + space.media;
    auto* const slab = std::find_if(space.slabs, end, [&](const Space::Slab& other) { return other.cutoff == cutoff; });
    if (slab == end && ++space.media > Space::most_media) {
        throw Error(Cause::too_large, fmt::format("more than {} media lie between two planes", Space::most_media),
                    "Replace media of similar index by one");
    }
    *slab = {slab->length + gap.length.si(), cutoff};
    if (std::abs(slab->length) < negligible) {
        *slab = space.slabs[--space.media];
        space.slabs[space.media] = {};
    }
}

/// The glass takes the place of as much air as would shift the focus alike.
void add_cover(Space& space, Length thickness, Length wavelength) {
    if (thickness == Length()) return;
    const Material glass = Material::named("1.52");
    add_gap(space, {thickness, glass}, wavelength);
    add_gap(space, {-thickness / glass.index(wavelength)}, wavelength);
}

void check_turn(Angle rotation, bool touches, const std::string& part) {
    if (rotation != Angle() && touches) {
        throw Error(Cause::out_of_range, fmt::format("a rotated {} touches another plane", part),
                    "Put a gap between them, or remove its rotation");
    }
    if (!(abs(rotation) <= 45.001_deg)) {
        throw Error(Cause::out_of_range, fmt::format("a {}'s rotation is more than 45 degrees", part),
                    "Turn its images by quarter turns, and give only the rest as the rotation");
    }
}

/// Free space is the same on any axes, so each screen works on its own, and the light is turned as it arrives.
void turn_axes(Path& path) {
    Angle axes;
    std::complex<double> last_centre;
    std::complex<double> moved_centre;
    const auto place = [&](PerAxis<Cells>& cells, Angle rotation) {
        const std::complex centre(cells[x_axis].centre, cells[y_axis].centre);
        if (axes == Angle() && moved_centre == last_centre) {
            moved_centre = centre;
        } else {
            moved_centre += (centre - last_centre) * std::polar(1.0, -axes.si());
        }
        last_centre = centre;
        cells[x_axis].centre = moved_centre.real();
        cells[y_axis].centre = moved_centre.imag();
        return rotation - std::exchange(axes, rotation);
    };
    for (Screen& screen : path.screens) {
        screen.turn =
            place(screen.cells, screen.sheets.empty() ? Angle() : rotation_of(path.design, screen.sheets[0].layer));
    }
    path.sensor_turn = place(path.pixels, path.design.output.rotation);
}

void check_illumination(const Path& path) {
    const Illumination& beam = path.design.illumination;
    if (!(std::hypot(std::sin(beam.tilt_x.si()), std::sin(beam.tilt_y.si())) <= 0.71) ||
        std::max(abs(beam.tilt_x), abs(beam.tilt_y)) > 45.001_deg) {
        throw Error(Cause::out_of_range, "the beam is tilted by more than 45 degrees", "Give a smaller tilt");
    }
    if (path.spaces.empty() && beam.falloff != Falloff())
        throw Error(Cause::out_of_range, "the beam has a waist, but the sensor touches the input",
                    "Put a gap between them");
}

}  // namespace

Cells Cells::uniform(int count, double pitch, double centre) {
    Cells cells{centre, std::vector<double>(count + 1)};
    for (int edge = 0; edge <= count; ++edge) cells.edges[edge] = (edge - count / 2.0) * pitch;
    return cells;
}

double Screen::even_pitch() const {
    const double pitch = 2 * cells[x_axis].half_width() / cells[x_axis].count();
    const auto is_uneven = [&](double start, double end) { return std::abs(end - start - pitch) > negligible; };
    for (const Cells& along : cells) {
        if (std::ranges::adjacent_find(along.edges, is_uneven) != along.edges.end()) return 0;
    }
    return pitch;
}

Path::Path(const Design& design, Length wavelength, Direction direction, ReliefBasis basis)
    : design(design),
      wavelength(wavelength),
      direction(direction),
      basis(std::move(basis)),
      beams(design, wavelength, direction),
      pixels(
          cells_of(design.output.pixels, design.output.pitch / design.magnification(),
                   {design.output.offset.x / design.magnification(), design.output.offset.y / design.magnification()})),
      pixel_pitch(design.output.pitch.si() / design.magnification()),
      blur(design.output.blur.si() / design.magnification()),
      finest_pitch(design.input.pitch.si()) {
    if (design.slab) throw Error(Cause::bad_input, "this needs a design in free space, not a slab");
    const bool forward = direction == Direction::forward;
    transmission = beams.transmission / std::pow(design.magnification(), 2);
    for (int layer = 0; layer < design.layer_count(); ++layer) {
        reliefs.push_back(plan_relief(this->basis.design.layer(layer), this->basis.wavelength, design.relief_model));
        transmission *= surface_transmission(design.layer(layer), wavelength, design.relief_model);
    }
    std::vector<Plane> touching{{Sheet::input, cells_of(design.input.pixels, design.input.pitch, design.input.offset)}};
    std::vector<int> elements;  // Those that touch them.
    Space space;
    const auto check_turns = [&](bool touch) {
        for (const Plane& plane : touching) {
            if (plane.layer != Sheet::input) check_turn(design.layer(plane.layer).rotation, touch, "layer");
        }
    };
    const auto cross_space = [&] {
        if (space.media == 0) return;
        const auto is_round = [&](int element) { return design.elements[element].is_round(); };
        check_turns(touching.size() > 1 || !std::ranges::all_of(elements, is_round));
        screens.push_back(joined(std::exchange(touching, {}), std::exchange(elements, {}), design));
        spaces.push_back(std::exchange(space, {}));
    };
    const auto meet_elements = [&](std::size_t step) {
        for (int element = 0; element < std::ssize(design.elements); ++element) {
            if (std::cmp_not_equal(design.elements[element].after, forward ? step : design.stack.size() - step))
                continue;
            cross_space();
            elements.push_back(element);
        }
    };
    int index = forward ? 0 : design.layer_count() - 1;
    for (std::size_t step = 0; step < design.stack.size(); ++step) {
        meet_elements(step);
        const auto& entry = design.stack[forward ? step : design.stack.size() - 1 - step];
        if (const auto* gap = std::get_if<Gap>(&entry)) {
            add_gap(space, *gap, wavelength);
            continue;
        }
        const auto& layer = std::get<Layer>(entry);
        cross_space();
        touching.push_back(
            {index, cells_of(cells_of_layer(index), layer.pitch / reliefs[index].cells_per_feature(), layer.offset)});
        finest_pitch = std::min(finest_pitch, layer.pitch.si());
        index += forward ? 1 : -1;
    }
    meet_elements(design.stack.size());
    // An objective filters the light even where it is focused on a plane itself, and that takes a space.
    if (space.media == 0 && design.objective) add_gap(space, {1_pm}, wavelength);
    if (space.media == 0 && !spaces.empty() && !elements.empty()) {
        throw Error(Cause::out_of_range, "an aperture, a lens or a mask touches the sensor", "Put a gap between them");
    }
    if (space.media == 0 && (design.output.cover != Length() || design.output.blur != Length())) {
        throw Error(Cause::out_of_range, "a sensor with a cover or a blur touches a layer or the input",
                    "Put a gap before the output");
    }
    add_cover(space, design.output.cover, wavelength);
    cross_space();
    check_turns(true);
    touches_sensor = !touching.empty();
    check_turn(design.output.rotation, touches_sensor, "sensor");

    if (spaces.empty()) screens.push_back(joined(touching, elements, design));
    is_dark = beams.transmission == 0 ||
              std::ranges::any_of(screens, [](const Screen& screen) { return screen.shape().size() == 0; });
    for (int layer = 0; layer < design.layer_count(); ++layer) {
        const auto holds_it_alone = [&](const Screen& screen) {
            return screen.sheets.size() == 1 && screen.sheets[0].layer == layer;
        };
        if (!design.layer(layer).conversion || std::ranges::any_of(screens, holds_it_alone)) continue;
        throw Error(Cause::out_of_range, fmt::format("the geometric layer {} touches another plane", layer + 1),
                    "Put a gap on each side of it");
    }

    // A layer that touches the sensor has no room to bend light, and acts only as an aperture.
    for (const int axis : {y_axis, x_axis}) {
        const auto [start, end] = overlap(touching, axis);
        for (double& edge : pixels[axis].edges) {
            edge = std::min(std::max(edge, start - pixels[axis].centre), end - pixels[axis].centre);
        }
        is_dark = is_dark || pixels[axis].edges.back() - pixels[axis].edges.front() < negligible;
    }

    check_illumination(*this);
    if (is_dark) return;
    turn_axes(*this);
    if (!design.elements.empty()) finest_pitch = std::min(finest_pitch, finest_pitch_of_elements(*this));
}

Shape Path::cells_of_layer(int layer) const { return reliefs[layer].cells(design.layer(layer).relief.shape()); }

bool Path::is_sliced(std::size_t screen) const {
    const auto& sheets = screens[screen].sheets;
    return design.relief_model == ReliefOptics::slices && screen > 0 && screens[screen].is_one_sheet() &&
           screens[screen].lenses.empty() && reliefs[sheets[0].layer].slices > 0;
}

}  // namespace lightbench::twin
