#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "sim/twin/program/commands.hpp"

namespace lightbench::twin {
namespace {

template <class Q>
CLI::Option* add_quantity(CLI::App& command, const std::string& name, Q& value, const std::string& help) {
    const auto read = [&value, name](const std::string& text) {
        try {
            value = parse<Q>(text);
        } catch (const Error& error) {
            throw error.about(name);
        }
    };
    return command.add_option_function<std::string>(name, read, help)->type_name("QUANTITY");
}

class Program {
public:
    Program() {
        app_.require_subcommand(1);
        app_.failure_message([](const CLI::App*, const CLI::Error& error) {
            return fmt::format("lightbench-twin: {}. Run it with --help to see the options.\n", error.what());
        });
        add_simulate();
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
        app.add_option("--input", simulate_.input, "One image or a stack: NPY, PNG, TIFF, PGM or IDX")->required();
        app.add_option("--out", simulate_.out, "The NPY file to write")->required();
        add_quantity(app, "--wavelength", simulate_.light.wavelength, "In vacuum, such as 525nm")->required();
        add_quantity(app, "--bandwidth", simulate_.light.bandwidth, "The full width of a flat band");
        app.add_flag_callback(
            "--backward", [this] { simulate_.light.direction = Direction::backward; },
            "Object and sensor change sides");
    }

    CLI::App app_{"Wave optics for diffractive devices, with no bench", "lightbench-twin"};
    TwinOptions options_;
    SimulateCommand simulate_;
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
