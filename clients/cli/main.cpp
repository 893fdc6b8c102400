#include <CLI/CLI.hpp>
#include <cstdio>

#include "clients/cli/program/command.hpp"
#include "clients/cli/program/stop.hpp"
#include "common/error.hpp"

namespace lightbench::cli {

Command Command::add(const std::string& name, const std::string& description) const {
    return Command(*app_->add_subcommand(name, description));
}

template <class T>
const Command& Command::optional(const std::string& name, T& variable, const std::string& help) const {
    CLI::Option* option = app_->add_option(name, variable, help);
    // It is repeated for each field, so that it cannot swallow the plan's name.
    if (name == "--field") option->allow_extra_args(false);
    return *this;
}

template <class T>
const Command& Command::required(const std::string& name, T& variable, const std::string& help) const {
    app_->add_option(name, variable, help)->required();
    return *this;
}

// NOLINTBEGIN(bugprone-macro-parentheses): T names a type.
#define LIGHTBENCH_OPTION_TYPE(T)                                                                \
    template const Command& Command::optional(const std::string&, T&, const std::string&) const; \
    template const Command& Command::required(const std::string&, T&, const std::string&) const;
// NOLINTEND(bugprone-macro-parentheses)
LIGHTBENCH_OPTION_TYPE(std::string)
LIGHTBENCH_OPTION_TYPE(std::vector<std::string>)
LIGHTBENCH_OPTION_TYPE(std::filesystem::path)
LIGHTBENCH_OPTION_TYPE(double)
LIGHTBENCH_OPTION_TYPE(std::int64_t)
LIGHTBENCH_OPTION_TYPE(std::vector<std::int64_t>)

const Command& Command::flag(const std::string& name, bool& variable, const std::string& help) const {
    app_->add_flag(name, variable, help);
    return *this;
}

void Command::does(std::function<void()> action) const { app_->callback(std::move(action)); }

namespace {

int run(int argc, char** argv) {
    CLI::App app("Lightbench runs a diffractive-optics bench, and compares each capture with its twin.", "lightbench");
    Options options;
    app.set_version_flag("--version", "lightbench " LIGHTBENCH_VERSION);
    app.add_option("--data", options.data, "The data folder (default: lightbench-data)")->envname("LIGHTBENCH_DATA");
    app.add_option("--bench", options.bench, "The bench file, if no daemon runs: one is started for this command");
    app.add_flag("--json", options.json, "Print a JSON line for each point");
    app.require_subcommand(1)->fallthrough();
    app.failure_message([argc](const CLI::App* failed, const CLI::Error& error) {
        return argc == 1 ? failed->help() : CLI::FailureMessage::simple(failed, error);
    });
    const Command root(app);
    for (const auto add : {add_demo, add_init, add_run_commands, add_bench_commands, add_checkup_commands,
                           add_store_commands, add_exchange_commands, add_console, add_access, add_unmix})
        add(root, options);
    app.parse_complete_callback([&] {
        // `stop` sees to that itself, and waits for nothing before it reaches a live daemon.
        if (!app.got_subcommand("stop")) put_out_unattended_light(options.data);
    });
    try {
        CLI11_PARSE(app, argc, argv);
    } catch (const std::exception& error) {
        std::fflush(stdout);
        if (*error.what() != '\0') std::fprintf(stderr, "%s\n", error.what());
        return 1;
    }
    return 0;
}

}  // namespace
}  // namespace lightbench::cli

int main(int argc, char** argv) { return lightbench::cli::run(argc, argv); }
