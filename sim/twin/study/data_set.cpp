#include "sim/twin/study/data_set.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <sstream>
#include <utility>

#include "common/file_part.hpp"
#include "common/listing.hpp"
#include "sim/twin/backend/cpu.hpp"
#include "sim/twin/design_parts.hpp"
#include "sim/twin/optics/interpolation.hpp"

namespace lightbench::twin {
namespace {

namespace fs = std::filesystem;

struct Item {
    Field values;
    std::string file;
    std::optional<int> label;
};

/// The mean of `image` over each pixel of another grid. Both are centred, and `ratio` is new pitch over old.
Image resampled(const Image& image, Shape shape, double ratio) {
    Backend& cpu = cpu_backend();
    const auto along = [&](int from, int to) {
        return cell_overlaps(Cells::uniform(from, 1), Cells::uniform(to, ratio), ratio).uploaded(cpu);
    };
    return downloaded(cpu, cpu.resample(along(image.rows(), shape.rows), along(image.columns(), shape.columns),
                                        uploaded(cpu, image)));
}

template <class Part>
Image mapped(const Field& field, Part part) {
    Image image(field.shape());
    std::ranges::transform(field.values(), image.data(), part);
    return image;
}

void add_file(const File& file, std::optional<int> label, std::vector<Item>& items) {
    for (Field& image : read_inputs(file).images) items.push_back({std::move(image), file.path(), label});
}

/// Adds every file below `folder` to `paths`.
void list_disk(const fs::path& folder, std::set<fs::path>& paths) {
    for (const auto& entry : fs::directory_iterator(folder)) {
        if (entry.path().filename().string().starts_with('.')) continue;
        if (entry.is_directory()) {
            list_disk(entry, paths);
        } else {
            paths.insert(entry);
        }
    }
}

/// The files below a folder: from its listing where `files` were handed over, and otherwise from the disk.
std::set<fs::path> files_below(const fs::path& folder, const FileSet& files, const Place& cited_at) {
    std::set<fs::path> paths;
    if (const auto listing = files.contents().find(listing_path(folder)); listing != files.contents().end()) {
        std::istringstream lines(listing->second);
        for (std::string name; std::getline(lines, name);) paths.insert(folder / name);
        return paths;
    }
    try {
        files.open(folder, cited_at);
    } catch (const FileNotSupplied&) {
        throw;  // This machine's disk is not the caller's to list.
    } catch (const Error&) {
        if (!fs::is_directory(folder)) throw;
        list_disk(folder, paths);
    }
    return paths;
}

/// Each folder directly in `folder` is a class. One with no images is none.
void add_folder(const fs::path& folder, const FileSet& files, const Place& cited_at, std::vector<Item>& items) {
    std::map<fs::path, int> classes;
    for (const fs::path& path : files_below(folder, files, cited_at)) {
        if (!names_an_image(path)) continue;
        const fs::path relative = path.lexically_relative(folder);
        std::optional<int> label;
        if (relative.has_parent_path())
            label = classes.try_emplace(*relative.begin(), static_cast<int>(classes.size())).first->second;
        add_file(files.open(path, cited_at), label, items);
    }
}

void attach_labels(const File& file, std::vector<Item>& items) {
    const Image labels = read_image(file);
    const auto is_label = [](float value) { return value >= 0 && value < 1e6 && value == std::round(value); };
    if (labels.size() != items.size() || !std::ranges::all_of(labels.values(), is_label)) {
        throw Error(Cause::bad_input,
                    fmt::format("its {} values are not one whole number for each of the {} images", labels.size(),
                                items.size()),
                    "Give the labels that belong to these images", {file.path()});
    }
    for (std::size_t index = 0; index < items.size(); ++index)
        items[index].label = static_cast<int>(labels.data()[index]);
}

Field prepared(Field values, const DataSource& source, const InputPlane& input) {
    const Shape shape = input.pixels;
    const bool is_real = std::ranges::all_of(values.values(), [](auto value) { return value.imag() == 0; });
    if (is_real && values.shape() != shape &&
        long{values.rows()} * shape.columns == long{values.columns()} * shape.rows) {
        const Image resized = resampled(mapped(values, [](auto value) { return value.real(); }), shape,
                                        static_cast<double>(values.rows()) / shape.rows);
        values = Field(shape);
        std::ranges::copy(resized.values(), values.data());
    }
    if (source.binarize) {
        for (auto& value : values.values()) value = std::abs(value) >= source.binarize->si() ? 1 : 0;
    }
    if (std::ranges::all_of(values.values(), [](auto value) { return value == 0.0F; })) {
        throw Error(Cause::bad_input, "it is black, so nothing about it can be scored",
                    "Leave it out, or lower the threshold");
    }
    return amplitude_of(input, std::move(values));
}

}  // namespace

Stack<std::complex<float>> read_inputs(const File& file) {
    auto stack = read_fields(file);
    const auto white = static_cast<float>(std::exchange(stack.full_scale, 1));
    for (Field& image : stack.images) {
        for (auto& value : image.values()) value /= white;
    }
    return stack;
}

DataSource read_data_source(const yaml::Node& node, std::vector<std::string> other_keys) {
    constexpr int many = 10'000'000;
    other_keys.insert(other_keys.end(), {"images", "labels", "first", "count", "stride", "classes", "binarize"});
    node.allow_keys(other_keys);
    const auto folder = fs::path(node.source().path()).parent_path();
    DataSource source{.images = folder / node["images"].text()};
    if (const auto first = node.find("first")) source.first = static_cast<int>(first->integer(0, many));
    if (const auto labels = node.find("labels")) source.labels = folder / labels->text();
    if (const auto count = node.find("count")) source.count = count->integer(1, many);
    if (const auto stride = node.find("stride")) source.stride = static_cast<int>(stride->integer(1, many));
    if (const auto classes = node.find("classes")) {
        for (const yaml::Node& item : classes->one_or_more()) {
            const auto label = static_cast<int>(item.integer(0, many));
            if (std::ranges::count(source.classes, label) > 0) item.fail("this class is listed twice", "Keep one");
            source.classes.push_back(label);
        }
    }
    if (const auto threshold = node.find("binarize")) source.binarize = read_share(*threshold);
    return source;
}

DataSet load_data(const DataSource& source, const InputPlane& input, const FileSet& files, const Place& cited_at) {
    std::vector<Item> items;
    add_folder(source.images, files, cited_at, items);
    if (!is_listing(source.images) && files.contents().contains(whole_file(source.images)))
        add_file(files.open(source.images), {}, items);
    if (!source.labels.empty()) attach_labels(files.open(source.labels, cited_at), items);

    const auto available = static_cast<int>(items.size());
    const int count = source.count.value_or(available - source.first);
    if (count < 1 || source.first < 0 || count > available - source.first) {
        throw Error(Cause::bad_input,
                    fmt::format("{} holds {} images, too few to take {} from number {} on", source.images.string(),
                                available, std::max(count, 1), source.first),
                    "Change first or count. Images are counted from 0, and a folder's are known by their extensions",
                    cited_at);
    }
    const bool labelled = std::ranges::all_of(items, [](const Item& item) { return item.label.has_value(); });
    if (!labelled && !source.classes.empty()) {
        throw Error(Cause::bad_input, "classes are chosen, but the images have no labels",
                    "Give labels, or a folder for each class", cited_at);
    }

    DataSet data;
    for (int index = source.first; index < source.first + count; index += source.stride) {
        Item& item = items[index];
        if (!source.classes.empty()) {
            const auto found = std::ranges::find(source.classes, *item.label);
            if (found == source.classes.end()) continue;
            item.label = static_cast<int>(found - source.classes.begin());
        }
        try {
            data.amplitudes.push_back(prepared(std::move(item.values), source, input));
        } catch (const Error& error) {
            throw error.about(fmt::format("image {}", index)).at({item.file});
        }
        if (labelled) data.labels.push_back(*item.label);
        data.numbers.push_back(index);
    }
    if (data.amplitudes.empty())
        throw Error(Cause::bad_input, "no image is of the chosen classes", "Check the classes", cited_at);
    return data;
}

void check_labels(const DataSet& data, int classes) {
    if (data.labels.empty() && classes > 1)
        throw Error(Cause::bad_input, "the images have no labels", "Give labels, or a folder for each class");
    if (data.labels.empty() || std::ranges::max(data.labels) < classes) return;
    throw Error(
        Cause::bad_input,
        fmt::format("there is a label {}, but the design has only {} classes", std::ranges::max(data.labels), classes),
        "Choose the classes, or give the design a region or a port for each label from 0");
}

Image ideal_image(const Design& design, const Field& amplitude) {
    Image intensity =
        mapped(amplitude, [](auto value) { return value.real() * value.real() + value.imag() * value.imag(); });
    // With as many pixels at both ends, each is imaged onto its counterpart, whatever their sizes.
    if (design.output.pixels == design.input.pixels) return intensity;
    return resampled(intensity, design.output.pixels,
                     design.output.pitch / design.magnification() / design.input.pitch);
}

}  // namespace lightbench::twin
