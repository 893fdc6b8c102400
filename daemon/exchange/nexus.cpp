// HDF5, laid out with the NeXus base classes.
#include <H5Cpp.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <mutex>

#include "common/listing.hpp"
#include "daemon/exchange/export.hpp"
#include "daemon/store/columns.hpp"

namespace lightbench::daemon::exchange {
namespace {

using H5::PredType;
using store::Role;

H5::StrType text_type() {
    H5::StrType type(PredType::C_S1, H5T_VARIABLE);
    type.setCset(H5T_CSET_UTF8);
    return type;
}

H5::DataSpace space_of(const std::vector<hsize_t>& shape) { return {static_cast<int>(shape.size()), shape.data()}; }

void label(const H5::H5Object& object, const std::string& name, const std::string& text) {
    object.createAttribute(name, text_type(), H5::DataSpace()).write(text_type(), text);
}

/// NeXus allows letters, digits, underscores and inner dots.
std::string free_name(const H5::Group& parent, std::string name) {
    std::ranges::replace_if(name, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '.'; }, '_');
    if (name.empty() || name.starts_with('.')) name.insert(0, "_");
    while (name.ends_with('.') || parent.nameExists(name)) name += '_';
    return name;
}

H5::Group add_group(const H5::Group& parent, const std::string& name, const std::string& nexus_class) {
    const H5::Group group = parent.createGroup(free_name(parent, name));
    label(group, "NX_class", nexus_class);
    return group;
}

void add_text(const H5::Group& group, const std::string& name, const std::string& text) {
    group.createDataSet(name, text_type(), H5::DataSpace()).write(text, text_type());
}

template <class T>
H5::DataSet add_numbers(const H5::Group& group, const std::string& name, const std::vector<T>& values) {
    const PredType& type = std::is_same_v<T, double> ? PredType::NATIVE_DOUBLE : PredType::NATIVE_INT64;
    const H5::DataSet set = group.createDataSet(name, type, space_of({values.size()}));
    if (!values.empty()) set.write(values.data(), type);
    return set;
}

/// Writes a block of `shape`, from `first` along the outermost dimension.
void write_at(const H5::DataSet& set, hsize_t first, const std::vector<hsize_t>& shape, const void* values) {
    std::vector<hsize_t> start(shape.size());
    start.front() = first;
    const H5::DataSpace part = set.getSpace();
    part.selectHyperslab(H5S_SELECT_SET, shape.data(), start.data());
    set.write(values, set.getDataType(), space_of(shape), part);
}

void write_cells(const H5::DataSet& set, hsize_t first, const std::vector<store::Cell>& cells, Dimension dimension) {
    if (set.getTypeClass() == H5T_FLOAT) {
        std::vector<double> numbers(cells.size());
        std::ranges::transform(cells, numbers.begin(), [](const store::Cell& cell) {
            return std::holds_alternative<double>(cell) ? std::get<double>(cell) : NAN;
        });
        return write_at(set, first, {cells.size()}, numbers.data());
    }
    std::vector<std::string> texts(cells.size());
    std::vector<const char*> pointers(cells.size());
    for (std::size_t row = 0; row < cells.size(); ++row) {
        if (const auto* number = std::get_if<double>(&cells[row])) texts[row] = format_si(*number, dimension);
        if (const auto* text = std::get_if<std::string>(&cells[row])) texts[row] = *text;
        pointers[row] = texts[row].c_str();
    }
    write_at(set, first, {cells.size()}, static_cast<const void*>(pointers.data()));
}

void add_unit(const H5::DataSet& set, Dimension dimension) {
    if (dimension != Dimension::number) label(set, "units", si_unit(dimension));
}

/// A group of its own, since its values have two axes. Returns the group's name.
std::string add_arrays(store::Salvage& stored, const store::Column& column, const std::vector<std::int64_t>& points,
                       const H5::Group& entry) {
    // The names of the entry's other members have no dot, and do not end like this.
    const std::string name =
        free_name(entry, column.name + (column.name.find('.') == std::string::npos ? "_data" : ""));
    const H5::Group group = add_group(entry, name, "NXdata");
    const std::vector<double>& places = column.axis->values;
    const H5::DataSet set =
        group.createDataSet("data", PredType::NATIVE_DOUBLE, space_of({points.size(), places.size()}));
    label(set, "long_name", column.name);
    label(set, "interpretation", "spectrum");
    add_unit(set, column.dimension);
    add_numbers(group, "point", points);
    const std::string axis_name = free_name(group, column.axis->name);
    const H5::DataSet axis = add_numbers(group, axis_name, places);
    label(axis, "long_name", store::axis_name(stored.columns, column));
    add_unit(axis, column.axis->dimension);
    label(group, "signal", "data");
    const std::array axes{"point", axis_name.c_str()};
    group.createAttribute("axes", text_type(), space_of({axes.size()}))
        .write(text_type(), static_cast<const void*>(axes.data()));
    for (int index = 0; index < std::ssize(axes); ++index) {
        group.createAttribute(std::string(axes.at(index)) + "_indices", PredType::NATIVE_INT, H5::DataSpace())
            .write(PredType::NATIVE_INT, &index);
    }
    const std::vector<double> absent(places.size(), NAN);
    stored.for_each_array(column, [&](std::int64_t point, const store::Array& array) {
        write_at(set, std::ranges::lower_bound(points, point) - points.begin(), {1, places.size()},
                 (array ? *array : absent).data());
    });
    return name;
}

/// Returns the name of the group that a viewer should plot.
std::string add_points(store::Salvage& stored, const H5::Group& entry) {
    const std::vector<store::Column>& columns = stored.columns;
    std::vector<std::int64_t> points;
    std::vector<bool> has_text(columns.size());
    stored.for_each_block([&](const store::Table& table) {
        points.insert(points.end(), table.points.begin(), table.points.end());
        const auto is_text = [](const store::Cell& cell) { return std::holds_alternative<std::string>(cell); };
        for (std::size_t index = 0; index < columns.size(); ++index)
            has_text[index] = has_text[index] || std::ranges::any_of(table.cells[index], is_text);
    });

    const H5::Group data = add_group(entry, "data", "NXdata");
    const H5::Group asked = add_group(entry, "asked", "NXcollection");
    add_numbers(data, "point", points);
    if (const store::Rejections rejected = rejections_of(stored); !rejected.empty() && !points.empty()) {
        std::vector<store::Cell> reasons;
        reasons.reserve(points.size());
        for (const std::int64_t point : points)
            reasons.emplace_back(rejected.contains(point) ? rejected.at(point) : "");
        write_cells(data.createDataSet(store::rejected_column.name, text_type(), space_of({points.size()})), 0, reasons,
                    Dimension::number);
    }
    std::string signal = "point";
    std::string computed;
    std::string plotted = "data";
    std::map<std::size_t, H5::DataSet> sets;
    for (std::size_t index = 0; index < columns.size(); ++index) {
        const store::Column& column = columns[index];
        if (is_private(column)) continue;
        if (column.axis) {
            const std::string name = add_arrays(stored, column, points, entry);
            if (plotted == "data" || column.derived) plotted = name;
            continue;
        }
        const H5::Group& group = column.role == Role::asked ? asked : data;
        const std::string name = free_name(group, column.name);
        const H5::DataSpace space = space_of({points.size()});
        const H5::DataSet& set = sets[index] = has_text[index]
                                                   ? group.createDataSet(name, text_type(), space)
                                                   : group.createDataSet(name, PredType::NATIVE_DOUBLE, space);
        label(set, "long_name", column.name);
        if (has_text[index]) continue;
        add_unit(set, column.dimension);
        if (computed.empty() && store::is_computed_result(columns, column)) computed = name;
        const bool is_reading = name.ends_with(".power") || name.ends_with(".mean") || signal == "point";
        if (column.role == Role::result && !signal.starts_with("pcc") &&
            (is_reading || name.starts_with("pcc_capture_twin")))
            signal = name;
    }
    label(data, "signal", computed.empty() || signal.starts_with("pcc") ? signal : computed);
    label(data, "axes", "point");
    stored.for_each_block([&](const store::Table& table) {
        const auto first =
            static_cast<hsize_t>(std::ranges::lower_bound(points, table.points.front()) - points.begin());
        for (const auto& [index, set] : sets) write_cells(set, first, table.cells[index], columns[index].dimension);
    });
    return plotted;
}

/// Leaves in `entries` those whose frames are sound.
void add_frames(store::Salvage& stored, const store::CameraEntry& camera, std::vector<store::FrameEntry>& entries,
                const H5::Group& detector) {
    const auto rows = static_cast<hsize_t>(camera.format.shape.rows);
    const auto columns = static_cast<hsize_t>(camera.format.shape.columns);
    const std::optional<Dimension>& floats = camera.format.floats;
    H5::DataSet frames = detector.createDataSet("data", floats ? PredType::NATIVE_FLOAT : PredType::NATIVE_UINT16,
                                                space_of({entries.size(), rows, columns}));
    floats ? add_unit(frames, *floats) : label(frames, "units", "counts");
    label(frames, "interpretation", "image");
    std::vector<store::FrameEntry> sound;
    for (const store::FrameEntry& entry : entries) {
        const Pixels pixels = stored.pixels(camera, entry);
        if (!pixels) continue;
        write_at(frames, sound.size(), {1, rows, columns}, store::bytes_of(pixels).data());
        sound.push_back(entry);
    }
    if (sound.size() == entries.size()) return;
    // The dataset's size is fixed, so it is made again, with no room for the frames that are lost.
    frames.close();
    detector.unlink("data");
    entries = std::move(sound);
    add_frames(stored, camera, entries, detector);
}

void add_camera(store::Salvage& stored, const store::CameraEntry& camera, const H5::Group& instrument) {
    const H5::Group detector = add_group(instrument, camera.name, "NXdetector");
    std::vector<store::FrameEntry> entries = stored.frame_entries(camera);
    add_frames(stored, camera, entries, detector);
    std::vector<std::int64_t> points;
    std::vector<double> exposures;
    for (const store::FrameEntry& entry : entries) {
        points.push_back(entry.point);
        exposures.push_back(entry.exposure.si());
    }
    add_numbers(detector, "point", points);
    label(add_numbers(detector, "count_time", exposures), "units", "s");
    for (const char* name : {"x_pixel_size", "y_pixel_size"})
        label(add_numbers(detector, name, std::vector{camera.format.pitch.si()}), "units", "m");
    if (!camera.format.floats)
        add_numbers(detector, "bit_depth_readout", std::vector<std::int64_t>{camera.format.bits});
    add_text(detector, "description", describe(camera.format));
    add_text(detector, "mosaic", std::string(name_of(camera.format.mosaic)));
}

/// Each image is a stack with a page for every point in "point", which is NaN where that point lacks it.
void add_images(store::Salvage& stored, const ImageSource& source, const H5::Group& entry, const std::string& name) {
    std::optional<H5::Group> group;
    std::map<std::string, H5::DataSet> stacks;
    std::vector<std::int64_t> points;
    const auto extend = [](const H5::DataSet& stack, hsize_t pages) {
        std::array<hsize_t, 3> shape{};
        stack.getSpace().getSimpleExtentDims(shape.data());
        shape.front() = pages;
        stack.extend(shape.data());
    };
    for_each_with_images(stored, source, [&](std::int64_t point, const store::NamedImages& images) {
        if (!group) group = add_group(entry, name, "NXcollection");
        for (const auto& [image_name, image] : images) {
            const std::vector<hsize_t> page{1, static_cast<hsize_t>(image.rows()),
                                            static_cast<hsize_t>(image.columns())};
            if (!stacks.contains(image_name)) {
                const std::array<hsize_t, 3> most{H5S_UNLIMITED, page[1], page[2]};
                const float absent = NAN;
                const H5::DSetCreatPropList layout;
                layout.setChunk(3, page.data());
                layout.setFillValue(PredType::NATIVE_FLOAT, &absent);
                const H5::DataSet& stack = stacks[image_name] =
                    group->createDataSet(free_name(*group, image_name), PredType::NATIVE_FLOAT,
                                         H5::DataSpace(3, page.data(), most.data()), layout);
                label(stack, "long_name", image_name);
                label(stack, "interpretation", "image");
            }
            extend(stacks.at(image_name), points.size() + 1);
            write_at(stacks.at(image_name), points.size(), page, image.data());
        }
        points.push_back(point);
    });
    for (const auto& [image_name, stack] : stacks) extend(stack, points.size());
    if (group) add_numbers(*group, "point", points);
}

void add_provenance(store::Salvage& stored, const H5::Group& entry) {
    const store::Run& run = stored.run;
    add_text(entry, "title", run.name);
    add_text(entry, "entry_identifier", std::to_string(run.id));
    add_text(entry, "program_name", run.software);
    if (run.started != 0) add_text(entry, "start_time", iso_time(run.started));
    if (run.ended != 0) add_text(entry, "end_time", iso_time(run.ended));
    if (run.is_virtual) add_text(entry, "experiment_description", "Virtual: its figures are simulated");
    const H5::Group kept = add_group(entry, "files", "NXcollection");
    FileSet files;
    stored.faults.attempt([&] { files = stored.reader.files(run.id); });
    for (const auto& [path, bytes] : files.contents()) {
        if (is_listing(path)) continue;
        const H5::DataSet set = kept.createDataSet(free_name(kept, std::filesystem::path(path).filename()),
                                                   PredType::NATIVE_UINT8, space_of({bytes.size()}));
        set.write(bytes.data(), PredType::NATIVE_UINT8);
        label(set, "path", path);
    }
    const H5::Group note = add_group(entry, "provenance", "NXnote");
    add_text(note, "type", "application/json");
    add_text(note, "data", provenance_of(stored));
}

}  // namespace

void write_nexus(store::Salvage& stored, const std::filesystem::path& path, const ImageSource& sensor_images) {
    // The library's C++ layer is not thread-safe.
    static std::mutex mutex;
    const std::lock_guard lock(mutex);
    try {
        H5::Exception::dontPrint();
        H5::H5File file(path.string(), H5F_ACC_TRUNC);
        label(file, "NX_class", "NXroot");
        label(file, "default", "entry");
        label(file, "creator", stored.run.software);
        const H5::Group entry = add_group(file, "entry", "NXentry");
        label(entry, "default", add_points(stored, entry));
        const H5::Group instrument = add_group(entry, "instrument", "NXinstrument");
        for (const store::CameraEntry& camera : stored.cameras) add_camera(stored, camera, instrument);
        add_images(stored, stored_images_of(stored), entry, "images");
        if (sensor_images) add_images(stored, sensor_images, entry, "sensor_images");
        add_provenance(stored, entry);
        file.flush(H5F_SCOPE_GLOBAL);
    } catch (const H5::Exception& failure) {
        throw Error(Cause::storage, fmt::format("cannot write {} ({})", path.string(), failure.getDetailMsg()),
                    "Check that the folder can be written to, and has room");
    }
}

}  // namespace lightbench::daemon::exchange
