#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace CLI {
class App;
}

namespace lightbench::cli {

/// The options that every command has.
struct Options {
    std::filesystem::path data = "lightbench-data";
    std::filesystem::path bench;  ///< Empty unless given.
    bool json = false;
    bool may_create = false;  ///< A command with no bench may start a new store.
};

/// One subcommand. It hides CLI11, which is slow to compile. The variables must outlive parsing: keep them in a
/// shared_ptr that the action holds.
class Command {
public:
    explicit Command(CLI::App& app) : app_(&app) {}

    Command add(const std::string& name, const std::string& description) const;

    /// A name with dashes is an option, and one without is positional.
    template <class T>
    const Command& optional(const std::string& name, T& variable, const std::string& help) const;
    template <class T>
    const Command& required(const std::string& name, T& variable, const std::string& help) const;
    const Command& flag(const std::string& name, bool& variable, const std::string& help) const;
    /// The action fails by throwing Error.
    void does(std::function<void()> action) const;

private:
    CLI::App* app_;
};

void add_bench_commands(const Command& root, Options& options);
void add_checkup_commands(const Command& root, Options& options);
void add_run_commands(const Command& root, Options& options);
void add_store_commands(const Command& root, Options& options);
void add_calibrate(const Command& root, Options& options);
void add_exchange_commands(const Command& root, Options& options);
void add_access(const Command& root, Options& options);
void add_console(const Command& root, Options& options);
void add_demo(const Command& root, Options& options);
void add_init(const Command& root, Options& options);
void add_unmix(const Command& root, Options& options);

}  // namespace lightbench::cli
