// The twin behind a C interface, which is what `lightbench.torch` calls.
//
// Arrays are dense and row by row. An input is complex, as pairs of floats, and all else is real. Each function that
// can fail returns null, or else the error's cause and its message on two lines, which last until the thread's next
// call.
#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "sim/twin/traced_batch.hpp"

namespace lightbench::twin {
namespace {

struct Model {
    Design design;
    std::shared_ptr<const Twin> twin;
    std::string description;
};

struct Pass {
    std::shared_ptr<const Twin> twin;  ///< So that the pass may outlive its model.
    Design design;
    int count;
    TracedBatch batch;
};

template <class Work>
const char* guarded(Work work) noexcept {
    thread_local std::string failure;
    try {
        work();
        return nullptr;
    } catch (const Error& error) {
        failure = fmt::format("{}\n{}", name_of(error.cause()), error.what());
    } catch (const std::bad_alloc&) {
        failure = "too_large\nthis machine ran out of memory. Use a smaller batch.";
    } catch (const std::exception& error) {
        failure = fmt::format("internal\n{}", error.what());
    }
    return failure.c_str();
}

template <class T>
std::vector<Array2<T>> arrays_at(const T* values, Shape shape, int count) {
    std::vector<Array2<T>> arrays(count, Array2<T>(shape));
    for (int index = 0; index < count; ++index)
        std::copy_n(values + index * shape.size(), shape.size(), arrays[index].data());
    return arrays;
}

std::string described(const Design& design) {
    const auto pair_of = [](Shape shape) { return std::array{shape.rows, shape.columns}; };
    nlohmann::ordered_json json{{"input", pair_of(design.input.pixels)},
                                {"output", pair_of(design.output.pixels)},
                                {"layers", nlohmann::ordered_json::array()}};
    for (int layer = 0; layer < design.layer_count(); ++layer)
        json["layers"].push_back(pair_of(design.layer(layer).relief.shape()));
    for (const GeometryTerm& term : geometry_of(design)) json["geometry"][term.name] = term.value;
    return json.dump();
}

/// `geometry` has a value for each of the design's terms, in their order.
Design with_values(Design design, const float* const* layers, const double* geometry) {
    for (int layer = 0; layer < design.layer_count(); ++layer) {
        Image values = std::move(arrays_at(layers[layer], design.layer(layer).relief.shape(), 1).front());
        if (!std::ranges::all_of(values.values(), [](float value) { return std::isfinite(value); }))
            throw Error(Cause::bad_input, fmt::format("layer {} has a value that is not finite", layer + 1),
                        "Check the loss");
        design.layer(layer).relief = Relief(std::move(values));
    }
    std::map<std::string, double> changes;
    for (const GeometryTerm& term : geometry_of(design)) {
        const double value = *geometry++;
        if (!std::isfinite(value)) throw Error(Cause::bad_input, term.name + " is not finite", "Check the loss");
        if (value != term.value) changes[term.name] = value - term.value;
    }
    return moved(std::move(design), changes);
}

std::size_t choice_of(const std::string& word, const std::vector<std::string>& words, std::string_view noun) {
    const auto found = std::ranges::find(words, word);
    if (found == words.end())
        throw Error(Cause::bad_input, fmt::format("there is no {} '{}'", noun, word), suggest(word, words));
    return found - words.begin();
}

}  // namespace

extern "C" {

/// It rises when a signature changes.
int lightbench_twin_interface() { return 1; }

/// `relief` may be null, for the design's own.
const char* lightbench_twin_open(const char* design, const char* relief, const char* processor, void** model) {
    return guarded([&] {
        Design loaded = load_design(File::read(design));
        if (relief != nullptr)
            loaded.relief_model = static_cast<ReliefOptics>(choice_of(relief, relief_names(), "relief"));
        const TwinOptions options{static_cast<Processor>(choice_of(processor, {"auto", "cpu", "cuda"}, "processor"))};
        *model = new Model{loaded, std::make_shared<Twin>(options), described(loaded)};
    });
}

void lightbench_twin_close(void* model) { delete static_cast<Model*>(model); }

/// JSON: the shapes of "input", "output" and "layers", and the "geometry" in SI units.
const char* lightbench_twin_describe(const void* model) {
    return static_cast<const Model*>(model)->description.c_str();
}

const char* lightbench_twin_read_layer(const void* model, int layer, float* values) {
    return guarded([&] {
        std::ranges::copy(static_cast<const Model*>(model)->design.layer(layer).relief.values().values(), values);
    });
}

const char* lightbench_twin_save(const void* model, const float* const* layers, const double* geometry,
                                 const char* path) {
    return guarded([&] { save_design(with_values(static_cast<const Model*>(model)->design, layers, geometry), path); });
}

const char* lightbench_twin_forward(const void* model, const float* const* layers, const double* geometry,
                                    const char* wavelength, bool backward, int count, const Complex* inputs,
                                    float* images, void** pass) {
    return guarded([&] {
        const auto& [own, twin, description] = *static_cast<const Model*>(model);
        const Design design = with_values(own, layers, geometry);
        auto made = std::make_unique<Pass>(
            twin, design, count,
            TracedBatch(*twin, design, arrays_at(inputs, design.input.pixels, count), parse<Length>(wavelength),
                        backward ? Direction::backward : Direction::forward));
        for (int index = 0; index < count; ++index)
            images = std::ranges::copy(made->batch.image(index).values(), images).out;
        *pass = made.release();
    });
}

/// `by_layer` and `by_input` are null where they are not wanted. `by_geometry` gets a value for each of `names`.
const char* lightbench_twin_backward(const void* pass, const float* by_image, float* const* by_layer, Complex* by_input,
                                     int name_count, const char* const* names, double* by_geometry) {
    return guarded([&] {
        const auto& [twin, design, count, batch] = *static_cast<const Pass*>(pass);
        const auto [layers, inputs, geometry] = batch.gradients(
            arrays_at(by_image, design.output.pixels, count),
            {by_layer != nullptr, by_input != nullptr, std::vector<std::string>(names, names + name_count)});
        for (const Image& layer : layers) std::ranges::copy(layer.values(), *by_layer++);
        for (const Field& input : inputs) by_input = std::ranges::copy(input.values(), by_input).out;
        std::ranges::copy(geometry, by_geometry);
    });
}

void lightbench_twin_release(void* pass) { delete static_cast<Pass*>(pass); }
}

}  // namespace lightbench::twin
