#include "sim/twin/training/trainer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <set>

#include "sim/twin/optics/solver.hpp"
#include "sim/twin/parallel.hpp"

namespace lightbench::twin {
namespace {

Field moved(const Field& image, int down, int right, bool flip_y, bool flip_x) {
    Field result(image.shape());
    for (int y = std::max(0, down); y < image.rows() + std::min(0, down); ++y) {
        for (int x = std::max(0, right); x < image.columns() + std::min(0, right); ++x) {
            result(flip_y ? image.rows() - 1 - y : y, flip_x ? image.columns() - 1 - x : x) =
                image(y - down, x - right);
        }
    }
    return result;
}

/// Stretched, sheared and turned at random about its centre. Each pixel takes its nearest, so black and white stay so.
Field warped(const Field& image, double most, Draws& draws) {
    std::array<double, 4> change{};
    for (double& entry : change) entry = draws.between(-most, most);
    Field result(image.shape());
    for (int y = 0; y < image.rows(); ++y) {
        for (int x = 0; x < image.columns(); ++x) {
            const double down = y - (image.rows() - 1) / 2.0;
            const double right = x - (image.columns() - 1) / 2.0;
            const auto row = y + static_cast<int>(std::lround(change[0] * down + change[1] * right));
            const auto column = x + static_cast<int>(std::lround(change[2] * down + change[3] * right));
            if (row >= 0 && row < image.rows() && column >= 0 && column < image.columns())
                result(y, x) = image(row, column);
        }
    }
    return result;
}

void add_mean(Score& sum, const Score& score, std::size_t count) {
    sum.loss += score.loss / static_cast<double>(count);
    for (const Figure figure : all_figures) sum.figures[figure] += score.figures[figure] / static_cast<double>(count);
}

/// A short warm-up, then half a cosine down to almost nothing.
double rate_factor(int step, int steps) {
    const double warmth = std::min(1.0, (step + 1) / (1 + std::min(50.0, 0.02 * steps)));
    return warmth * (0.51 + 0.49 * std::cos(std::numbers::pi * step / steps));
}

template <class T>
std::span<std::byte> bytes_of(T& value) {
    return std::as_writable_bytes(std::span(&value, 1));
}

}  // namespace

Trainer::Trainer(TrainingSpec spec, const Twin& twin)
    : spec_(std::move(spec)), twin_(twin), errors_(parameters_of(spec_.design, spec_.errors)), history_(spec_.steps) {
    Draws draws(spec_.seed, 0);
    for (const int layer : spec_.trained_layers) models_.emplace_back(spec_.design.layer(layer), spec_.relief, draws);
    if (spec_.test_data)
        test_figures_.resize(((spec_.steps - 1) / spec_.test_every + 1) * spec_.objective->test_names().size());
}

Design Trainer::current_design(bool quantised) {
    Design design = spec_.design;
    parallel_jobs(static_cast<int>(models_.size()), [&](int index) {
        design.layer(spec_.trained_layers[index]).relief = models_[index].relief(quantised);
    });
    return design;
}

std::vector<Example> Trainer::draw_batch(Draws& draws) const {
    const DataSet& data = spec_.data;
    std::vector<Example> batch;
    for (int count = 0; count < spec_.batch; ++count) {
        const int index = draws.below(static_cast<int>(data.amplitudes.size()));
        const int down = draws.below(2 * spec_.shift + 1) - spec_.shift;
        const int right = draws.below(2 * spec_.shift + 1) - spec_.shift;
        const int flips = spec_.flip ? draws.below(4) : 0;
        Field image = moved(data.amplitudes[index], down, right, flips / 2 == 1, flips % 2 == 1);
        if (spec_.warp > Fraction()) image = warped(image, spec_.warp.si(), draws);
        if (image == Field(image.shape())) image = data.amplitudes[index];  // It was shifted out of sight.
        batch.push_back({std::move(image), data.labels.empty() ? 0 : data.labels[index]});
    }
    return batch;
}

double Trainer::descend() {
    const double progress = static_cast<double>(steps_done_) / spec_.steps;
    Draws draws(spec_.seed, steps_done_ + 1);
    const auto batch = draw_batch(draws);
    const Design design = with_random_errors(current_design(progress >= spec_.quantise_from.si()), errors_, draws);
    std::vector<Line> lines;
    double total_weight = 0;
    for (const WavelengthBand& band : spec_.bands) {
        lines.push_back({static_cast<int>(lines.size()), draws.between(0, 1)});
        total_weight += band.weight;
    }

    Solver& solver = twin_.solver();
    const bool coarse = progress < spec_.coarse_until.si();
    if (!coarse && (density_ == 0 || (std::isfinite(density_) && steps_done_ % 100 == 0))) {
        // A grid that was refined to suit the layers has to keep up as they roughen.
        const Length shortest = std::ranges::min(spec_.bands, {}, &WavelengthBand::from).from;
        density_ = std::max(density_, solver.solve(design, {&batch[0].amplitude, 1}, {shortest})[0].density);
    }
    const double density = coarse ? 1 / spec_.coarse_sampling.si() : density_;

    struct Job {
        Line line;
        Direction direction;
        Length wavelength;
        Score score;
        std::vector<Image> gradients;
    };
    std::vector<Job> jobs;
    for (const Line line : lines) {
        const WavelengthBand& band = spec_.bands[line.band];
        for (const Direction direction : spec_.objective->directions()) {
            jobs.push_back({line, direction, band.from + line.position * (band.to - band.from)});
        }
    }
    const auto pass = [&](Job& job, auto propagator) {
        typename decltype(propagator)::Trace trace;
        Image gradient;
        for (const Example& example : batch) {
            const Image output = propagator.forward(example.amplitude, &trace);
            add_mean(job.score, spec_.objective->score(example, output, job.line, job.direction, gradient),
                     batch.size());
            propagator.backward(trace, gradient);
        }
        job.gradients = propagator.relief_gradients();
    };
    if (design.slab) {
        for (Job& job : jobs) pass(job, solver.slab_propagator(design, job.wavelength));
    } else {
        const double memory = 2 * solver.layout({design, jobs[0].wavelength, jobs[0].direction}, density)->memory;
        solver.run_jobs(static_cast<int>(jobs.size()), memory, [&](int index) {
            Job& job = jobs[index];
            pass(job, solver.propagator({design, job.wavelength, job.direction}, density));
        });
    }

    // Summed in a fixed order, whichever job finished first.
    const auto weight_of = [&](const Job& job) { return spec_.bands[job.line.band].weight / total_weight; };
    double loss = 0;
    std::vector<Score> scores(lines.size());
    for (const Job& job : jobs) {
        loss += weight_of(job) * job.score.loss;
        add_mean(scores[job.line.band], job.score, 1);
    }
    if (!std::isfinite(loss)) {
        throw Error(Cause::out_of_range, fmt::format("the loss is not finite at step {}", steps_done_ + 1),
                    "Check the scale of the images and the weights");
    }
    parallel_jobs(static_cast<int>(models_.size()), [&](int index) {
        const int layer = spec_.trained_layers[index];
        Image gradient(design.layer(layer).relief.shape());
        for (const Job& job : jobs) add_scaled(gradient, job.gradients[layer], weight_of(job) / spec_.batch);
        models_[index].descend(gradient, spec_.learning_rate * rate_factor(steps_done_, spec_.steps), steps_done_ + 1);
    });
    spec_.objective->adapt(lines, scores, progress);
    return loss;
}

void Trainer::step() {
    const auto start = std::chrono::steady_clock::now();
    const double loss = descend();
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    history_[steps_done_] = {loss, taken.count() + (steps_done_ > 0 ? history_[steps_done_ - 1].seconds : 0)};
    ++steps_done_;
    if (spec_.test_data && (steps_done_ % spec_.test_every == 0 || is_finished())) test();
}

void Trainer::test() {
    std::set<Length> wavelengths;
    for (const WavelengthBand& band : spec_.bands) wavelengths.insert({band.from, (band.from + band.to) / 2, band.to});
    const auto figures =
        spec_.objective->test(twin_, design(), *spec_.test_data, std::vector(wavelengths.begin(), wavelengths.end()));
    std::ranges::copy(figures, test_figures_.data() + (steps_done_ - 1) / spec_.test_every * figures.size());
}

std::vector<Trainer::TestRecord> Trainer::tests() const {
    std::vector<TestRecord> records;
    const std::size_t count = spec_.objective->test_names().size();
    for (const double* row = test_figures_.data(); row != test_figures_.data() + test_figures_.size(); row += count) {
        const int step = std::min(spec_.steps, static_cast<int>(records.size() + 1) * spec_.test_every);
        if (step > steps_done_) break;
        records.push_back({step, {row, row + count}});
    }
    return records;
}

std::vector<std::span<std::byte>> Trainer::state() {
    std::vector parts{bytes_of(steps_done_), bytes_of(density_), std::as_writable_bytes(std::span(history_)),
                      std::as_writable_bytes(std::span(test_figures_)),
                      std::as_writable_bytes(spec_.objective->state())};
    for (ReliefModel& model : models_) std::ranges::copy(model.state(), std::back_inserter(parts));
    std::erase_if(parts, [](auto part) { return part.empty(); });
    return parts;
}

std::string checkpoint_heading(const TrainingSpec& spec, ReliefOptics relief) {
    const bool is_thick = relief != ReliefOptics::thin && !about(Parameter::Kind::etch).places(spec.design).empty();
    return fmt::format("lightbench checkpoint {:016x} ",
                       spec.fingerprint + (is_thick ? 1 + static_cast<int>(relief) : 0));
}

std::string Trainer::checkpoint() {
    std::string body;
    for (const auto part : state()) body.append(reinterpret_cast<const char*>(part.data()), part.size());
    return fmt::format("{}{:016x}\n", checkpoint_heading(spec_, spec_.design.relief_model),
                       fingerprint_of<char>(body)) +
           body;
}

void Trainer::resume(const File& file) {
    constexpr std::size_t checksum_length = 17;
    const std::string expected = checkpoint();
    const std::size_t header_length = expected.find('\n') + 1;
    const std::string_view bytes = file.bytes();
    if (bytes.size() >= header_length && !bytes.starts_with(expected.substr(0, header_length - checksum_length))) {
        throw Error(Cause::bad_input, "this checkpoint was made from another spec, design, data or --relief",
                    "Train into a new folder, or delete the checkpoint to start again", {file.path()});
    }
    if (bytes.size() != expected.size() ||
        bytes.substr(header_length - checksum_length, checksum_length) !=
            fmt::format("{:016x}\n", fingerprint_of<char>(bytes.substr(header_length)))) {
        throw Error(Cause::bad_input, "the checkpoint is damaged", "Delete it to start again", {file.path()});
    }
    const char* next = bytes.data() + header_length;
    for (const auto part : state()) {
        std::memcpy(part.data(), next, part.size());
        next += part.size();
    }
}

}  // namespace lightbench::twin
