#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "sim/twin/program/commands.hpp"

namespace lightbench::twin {
namespace {

/// An option whose text `read` takes. Its refusals name the option.
CLI::Option* add_parsed(CLI::App& command, const std::string& name, const std::function<void(const std::string&)>& read,
                        const std::string& help) {
    const auto named = [read, name](const std::string& text) {
        try {
            read(text);
        } catch (const Error& error) {
            throw error.about(name);
        }
    };
    return command.add_option_function<std::string>(name, named, help);
}

template <class Q>
CLI::Option* add_quantity(CLI::App& command, const std::string& name, Q& value, const std::string& help) {
    return add_parsed(
               command, name, [&value](const std::string& text) { value = parse<Q>(text); }, help)
        ->type_name("QUANTITY");
}

template <class Q>
CLI::Option* add_quantity(CLI::App& command, const std::string& name, std::optional<Q>& value,
                          const std::string& help) {
    return add_parsed(
               command, name, [&value](const std::string& text) { value = parse<Q>(text); }, help)
        ->type_name("QUANTITY");
}

std::string option_for(std::string key) {
    std::ranges::replace(key, '_', '-');
    return "--" + key;
}

void add_relief(CLI::App& app, std::optional<ReliefOptics>& relief) {
    const std::vector<std::string> names = relief_names();
    const auto read = [&relief, names](const std::string& word) {
        relief = static_cast<ReliefOptics>(std::ranges::find(names, word) - names.begin());
    };
    app.add_option_function<std::string>("--relief", read, "How light crosses etched layers, in place of the design's")
        ->check(CLI::IsMember(names))
        ->group("Twin");
}

void add_reporting(CLI::App& app, Reporting& reporting) {
    app.add_option("--out", reporting.out, "A folder for tables and plots");
    app.add_flag("--json", reporting.json, "Print the result as JSON");
}

void add_study_options(CLI::App& app, EvaluateCommand& command) {
    app.add_option("design", command.design, "The design file")->required();
    add_relief(app, command.relief);
    app.add_option("--images", command.data.images, "The objects: IDX, NPY, TIFF, or a folder of pictures")->required();
    app.add_option("--first", command.data.first, "The first image to take, from 0");
    app.add_option("--count", command.data.count, "How many to take");
    add_quantity(app, "--binarize", command.data.binarize, "Make pixels white from this brightness on, such as 50%");
    app.add_option("--wavelengths", command.wavelengths, "467.5nm,525nm or 450nm:650nm:10nm")->required();
    add_quantity(app, "--bandwidth", command.bandwidth, "The full width of each line");
    add_reporting(app, command.reporting);
    app.add_option("--share", command.share, "Compute one share, such as 2/4, and print it for combine")
        ->excludes("--out");
    app.add_option("--labels", command.data.labels, "IDX or NPY, unless each class has a folder")->group("Slab");
    app.add_flag("--by-wavelength", command.by_wavelength, "Each wavelength has its own group of ports, in order")
        ->group("Slab");
}

class Program {
public:
    Program() {
        app_.require_subcommand(1);
        app_.failure_message([](const CLI::App* app, const CLI::Error& error) {
            if (app->get_subcommands().empty()) return app->help();
            return fmt::format("lightbench-twin: {}. Run it with --help to see the options.\n", error.what());
        });
        add_simulate();
        add_train();
        add_evaluate();
        add_tolerance();
        add_combine();
        add_export();
        add_fit();
    }

    int run(int count, char** arguments) {
        CLI11_PARSE(app_, count, arguments);
        return 0;
    }

private:
    /// A command that works on a design with a twin.
    template <class Command>
    CLI::App& add_command(const std::string& name, const std::string& help, Command& command) {
        CLI::App& app = *app_.add_subcommand(name, help);
        const std::map<std::string, Processor> processors{
            {"auto", Processor::automatic}, {"cpu", Processor::cpu}, {"cuda", Processor::cuda}};
        app.add_option_function<std::string>(
               "--processor", [this, processors](const std::string& word) { options_.processor = processors.at(word); },
               "auto takes a GPU where there is one")
            ->check(CLI::IsMember({"auto", "cpu", "cuda"}))
            ->group("Twin");
        add_quantity(app, "--memory", options_.memory_limit, "The most that one image may need (4 GB)")->group("Twin");
        add_quantity(app, "--tolerance", options_.tolerance, "The error at which refining stops (1 %)")->group("Twin");
        app.callback([this, &command] { twin::run(command, Twin(options_)); });
        return app;
    }

    void add_simulate() {
        auto& app = add_command("simulate", "Predict the image that a design gives", simulate_);
        app.add_option("design", simulate_.design, "The design file")->required();
        add_relief(app, simulate_.relief);
        app.add_option("--input", simulate_.input,
                       "One image or a stack, such as NPY, MAT, PNG or TIFF. Without it, all white");
        app.add_option("--out", simulate_.out, "The NPY file to write")->required();
        add_quantity(app, "--wavelength", simulate_.light.wavelength, "In vacuum, such as 525nm")->required();
        add_quantity(app, "--bandwidth", simulate_.light.bandwidth, "The full width of a flat band");
        add_quantity(app, "--sampling", simulate_.light.sampling, "The finest grid to use: quicker, and unchecked");
        app.add_flag("--field", simulate_.field, "Write the complex amplitude in place of the intensity");
        app.add_flag_callback(
            "--backward", [this] { simulate_.light.direction = Direction::backward; },
            "Object and sensor change sides");
    }

    void add_train() {
        auto& app = add_command("train", "Train a design's layers, or go on from a checkpoint", train_);
        app.add_option("spec", train_.spec, "The training file")->required();
        add_relief(app, train_.relief);
        app.add_option("--out", train_.out, "The folder for the design, the curves and the checkpoint")->required();
        app.add_option("--stop-after", train_.stop_after, "Take only so many steps now")->check(CLI::PositiveNumber);
    }

    void add_evaluate() {
        auto& app = add_command("evaluate", "An imager's or a slab's figures against wavelength", evaluate_);
        add_study_options(app, evaluate_);
    }

    void add_tolerance() {
        auto& app =
            add_command("tolerance", "An imager's or a slab's yield and sensitivity under random errors", tolerance_);
        add_study_options(app, tolerance_.evaluation);
        app.add_option("--trials", tolerance_.trials, "How many devices to draw (100)")->check(CLI::Range(1, 1000000));
        app.add_option("--seed", tolerance_.seed, "Chooses the draws (1)");
        for (const auto& [name, dimension] : range_keys()) {
            const auto read = [this, name, dimension](const std::string& text) {
                tolerance_.errors[name] = parse_si(text, dimension);
            };
            add_parsed(app, option_for(name), read, "")
                ->type_name("QUANTITY")
                ->group("Errors, each drawn evenly up to this far either way");
        }
        add_limits(app, imager_measures(), "What a good imager has (by default, a forward PCC of 0.8)");
        add_limits(app, slab_measures(), "What a good slab has (by default, an accuracy of 90 %)");
    }

    void add_limits(CLI::App& app, const Measures& measures, const std::string& group) {
        for (const Measure& measure : measures.list) {
            const auto read = [this, &measure](const std::string& text) {
                tolerance_.limits[measure.name] = parse_si(text, measure.dimension);
            };
            // The value carries its unit, so the option's name does not.
            const std::string name(measure.name.substr(0, measure.name.rfind("_db")));
            add_parsed(app, option_for((measure.sense > 0 ? "min_" : "max_") + name), read, "")->group(group);
        }
    }

    void add_combine() {
        auto& app = *app_.add_subcommand("combine", "Join the shares of an evaluation or a tolerance study");
        app.add_option("shares", combine_.shares, "Files that hold what each share printed")->required();
        add_reporting(app, combine_.reporting);
        app.callback([this] { twin::run(combine_); });
    }

    void add_export() {
        auto& app = *app_.add_subcommand("export", "Write height maps and lithography masks, or a slab's cells");
        MaskOptions& masks = export_.masks;
        app.add_option("design", export_.design, "The design file")->required();
        app.add_option("--out", export_.out, "The folder to write")->required();
        app.add_option("--mirror", masks.mirrored, "Layers, from 1, to draw as seen from the output's side")
            ->delimiter(',')
            ->allow_extra_args(false)
            ->check(CLI::PositiveNumber);
        const auto read_errors = [&masks](const std::vector<std::string>& shares) {
            for (const std::string& share : shares) masks.etch_errors.push_back(parse<Fraction>(share));
        };
        app.add_option_function<std::vector<std::string>>(
               "--etch-error", read_errors,
               "A measured error to correct for, such as -3%: one for all layers, or one for each")
            ->delimiter(',')
            ->allow_extra_args(false);
        const std::string group = "To etch phase layers";
        add_quantity(app, "--wavelength", masks.wavelength, "At which the phases hold")->group(group);
        add_parsed(
            app, "--material", [&masks](const std::string& name) { masks.material = Material::named(name); },
            "A name or an index (fused-silica)")
            ->group(group);
        app.add_option("--levels", masks.levels, "In one wave (16)")->check(CLI::Range(2, 65536))->group(group);
        app.add_option("--slots", export_.slots, "CSV: a slot's length, and the phase that it gives")->group("Slab");
        app.callback([this] {
            for (int& layer : export_.masks.mirrored) --layer;
            twin::run(export_);
        });
    }

    void add_fit() {
        auto& app = add_command("fit", "Find how a real system differs from its design", fit_);
        app.add_option("design", fit_.design, "The design file")->required();
        add_relief(app, fit_.relief);
        app.add_option("captures", fit_.captures,
                       "CSV: input, capture, wavelength, bandwidth, direction; and perhaps distance and held_out")
            ->required();
        app.add_option("--out", fit_.out, "The design file to write")->required();
        add_quantity(app, "--wavelength-error", fit_.wavelength_error, "The standard error of the wavelengths");
        app.add_option_function<std::string>(
               "--free", [this](const std::string&) { fit_.free_input = true; },
               "Refine the complex field at the input plane too")
            ->check(CLI::IsMember({"input"}));
        app.add_flag("--json", fit_.json, "Print the result as JSON, in SI units");
    }

    CLI::App app_{"Wave optics for diffractive devices, with no bench", "lightbench-twin"};
    TwinOptions options_;
    SimulateCommand simulate_;
    TrainCommand train_;
    EvaluateCommand evaluate_;
    ToleranceCommand tolerance_;
    CombineCommand combine_;
    ExportCommand export_;
    FitCommand fit_;
};

}  // namespace
}  // namespace lightbench::twin

int main(int count, char** arguments) {
    try {
        return lightbench::twin::Program().run(count, arguments);
    } catch (const std::bad_alloc&) {
        fmt::print(stderr,
                   "lightbench-twin: this machine ran out of memory. Lower --memory, or make the planes smaller.\n");
    } catch (const std::exception& error) {
        fmt::print(stderr, "lightbench-twin: {}\n", error.what());
    }
    return 1;
}
