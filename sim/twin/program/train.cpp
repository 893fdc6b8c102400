#include <fmt/format.h>

#include <chrono>
#include <csignal>

#include "common/overwrite.hpp"
#include "common/svg_plot.hpp"
#include "sim/twin/program/commands.hpp"
#include "sim/twin/training/trainer.hpp"

namespace lightbench::twin {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

volatile std::sig_atomic_t interrupted = 0;

void save(Trainer& trainer, const std::filesystem::path& folder) {
    auto files = design_files(trainer.design(), "design");
    files["checkpoint"] = trainer.checkpoint();

    const auto history = trainer.history();
    std::string table = "step,loss,seconds\n";
    Series curve{.marks = Series::Marks::line};
    for (std::size_t index = 0; index < history.size(); ++index) {
        table += fmt::format("{},{:.7g},{:.3f}\n", index + 1, history[index].loss, history[index].seconds);
        curve.points.push_back({static_cast<double>(index + 1), history[index].loss});
    }
    files["loss.csv"] = table;
    files["loss.svg"] = to_svg({"Training loss", "step", "loss", {curve}});

    if (trainer.spec().test_data) {
        table = fmt::format("step,seconds,{}\n", fmt::join(trainer.spec().objective->test_names(), ","));
        for (const auto& [step, figures] : trainer.tests()) {
            table += fmt::format("{},{:.1f},{:.4f}\n", step, history[step - 1].seconds, fmt::join(figures, ","));
        }
        files["test.csv"] = table;
    }
    write_files(folder, files);
}

/// Reports on the steps from `since` on.
void show_progress(const Trainer& trainer, std::size_t since) {
    const auto history = trainer.history();
    const auto recent = static_cast<double>(history.size() - since);
    double loss = 0;
    for (const auto& record : history.subspan(since)) loss += record.loss / recent;
    const double per_step = (history.back().seconds - (since > 0 ? history[since - 1].seconds : 0)) / recent;
    fmt::print(stderr, "step {} of {}: loss {:.4g}, {:.0f} ms a step, {:.0f} s left at that rate\n", history.size(),
               trainer.spec().steps, loss, 1e3 * per_step,
               per_step * static_cast<double>(trainer.spec().steps - history.size()));
}

void show_test(const Trainer& trainer, const Trainer::TestRecord& test) {
    const auto names = trainer.spec().objective->test_names();
    std::string line = fmt::format("test at step {}:", test.step);
    for (std::size_t index = 0; index < names.size(); ++index)
        line += fmt::format(" {} {:.3f}", names[index], test.figures[index]);
    fmt::print(stderr, "{}\n", line);
}

}  // namespace

void run(const TrainCommand& command, const Twin& twin) {
    TrainingSpec spec = load_training_spec(File::read(command.spec));
    const auto path = command.out / "checkpoint";
    const auto checkpoint = std::filesystem::exists(path) ? std::optional(read_own_file(path)) : std::nullopt;
    const std::string thin = checkpoint_heading(spec, ReliefOptics::thin);
    if (!command.relief && checkpoint && checkpoint->starts_with(thin) &&
        thin != checkpoint_heading(spec, spec.design.relief_model)) {
        fmt::print(stderr, "This training began with thin reliefs, and goes on with them.\n");
        spec.design.relief_model = ReliefOptics::thin;
    }
    spec.design = with_relief(std::move(spec.design), command.relief);
    Trainer trainer(std::move(spec), twin);
    if (checkpoint) {
        trainer.resume(File::from_bytes(path, *checkpoint));
    } else if (std::filesystem::exists(command.out / "design.yaml")) {
        throw Error(Cause::bad_input, "training would replace this design", "Train into another folder",
                    {command.out / "design.yaml"});
    }
    make_folder(command.out);
    save(trainer, command.out);
    std::size_t shown = trainer.history().size();
    fmt::print(stderr, "Training on {}, from step {} of {}\n", twin.processor_name(), shown, trainer.spec().steps);

    for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int) { interrupted = 1; });
    auto last_shown = Clock::now();
    auto last_saved = last_shown;
    for (int taken = 0; !trainer.is_finished() && !interrupted && taken != command.stop_after; ++taken) {
        trainer.step();
        const std::size_t done = trainer.history().size();
        if (Clock::now() - last_shown > 5s || trainer.is_finished()) {
            show_progress(trainer, std::exchange(shown, done));
            last_shown = Clock::now();
        }
        if (trainer.spec().test_data && (done % trainer.spec().test_every == 0 || trainer.is_finished())) {
            show_test(trainer, trainer.tests().back());
        }
        if (Clock::now() - last_saved > 30s) {
            save(trainer, command.out);
            last_saved = Clock::now();
        }
    }
    save(trainer, command.out);
    const std::size_t done = trainer.history().size();
    if (interrupted && !trainer.is_finished()) {
        throw Error(Cause::cancelled, fmt::format("training was stopped after step {}", done),
                    "Run the same command to go on");
    }
    fmt::print("Wrote {} after {} of {} steps, which took {:.1f} s\n", (command.out / "design.yaml").string(), done,
               trainer.spec().steps, trainer.history().back().seconds);
}

}  // namespace lightbench::twin
