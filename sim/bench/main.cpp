#include <CLI/CLI.hpp>
#include <iostream>

#include "sim/bench/service.hpp"

int main(int argc, char** argv) {
    namespace bench = lightbench::virtual_bench;

    std::string file;
    std::string folder;
    std::string driver;
    std::string control;
    std::string idle_limit = "30 s";
    double time_factor = 1;
    bool detach = false;
    bool tcp = false;

    CLI::App app("Serves emulated instruments, and a camera that sees the light which they give.",
                 "lightbench-virtual");
    auto* file_option = app.add_option("file", file, "The virtual bench's file");
    auto* folder_option = app.add_option("--folder", folder, "Where its ports, events and control socket appear");
    file_option->needs(folder_option);
    auto* detach_option = app.add_flag("--detach", detach, "Return once it serves, reusing a bench that already does");
    detach_option->needs(file_option);
    app.add_option("--idle", idle_limit, "End after this long with no client")
        ->needs(detach_option)
        ->capture_default_str();
    auto* emulate = app.add_option("--emulate", driver, "One instrument alone; prints its port, then its events");
    emulate->excludes(file_option)->excludes(folder_option);
    app.add_flag("--tcp", tcp, "Use a TCP port on loopback, not a pseudo-terminal")->needs(emulate);
    app.add_option("--time-factor", time_factor, "Scales motion and warm-up")->needs(emulate);
    app.add_option("--control", control, "Make a control socket at this path")->needs(emulate);
    CLI11_PARSE(app, argc, argv);

    try {
        if (*emulate) {
            bench::emulate(driver, tcp, time_factor, control);
        } else if (file.empty()) {
            throw std::runtime_error("there is nothing to serve. Give FILE --folder DIR, or --emulate DRIVER.");
        } else if (detach) {
            bench::serve_detached(file, folder, lightbench::parse<lightbench::Duration>(idle_limit));
        } else {
            bench::serve(file, folder);
        }
    } catch (const std::exception& error) {
        std::cerr << error.what() << '\n';
        return 1;
    }
}
