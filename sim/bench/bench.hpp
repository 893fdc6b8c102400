#pragma once

#include <filesystem>
#include <map>

#include "sim/bench/emulator.hpp"

namespace lightbench::virtual_bench {

class Camera;
class Chip;
class Port;
class Served;
class TriggerLine;

/// The instruments of one file, and the light that joins them.
class Bench {
public:
    /// Reads and checks the file. Nothing is opened yet. `log` gets each event as a line of JSON.
    Bench(Loop& loop, const File& file, std::function<void(const std::string&)> log);
    ~Bench();

    /// Opens a port for each instrument, under its name in `folder` unless that is empty.
    void open(const std::filesystem::path& folder);
    const std::string& port_of(const std::string& name) const;

    /// A command of the control socket, answered with a line of JSON. docs/virtual-bench.md lists them.
    std::string command(const std::string& line);

private:
    struct Instrument {
        std::unique_ptr<Emulator> emulator;
        bool tcp = false;
        Duration latency;
        std::unique_ptr<Port> port;
        Instrument* adapter = nullptr;  ///< Of the GPIB bus that it is on, in place of a port.
        int gpib_address = 0;
        int touches = 0;  ///< How often `set` and `cycle` have acted on it.

        Port& cable() const { return adapter != nullptr ? *adapter->port : *port; }
    };

    Instrument& named(const yaml::Node& name);
    void join_chip(const yaml::Node& root);
    void join_meters(const yaml::Node& root);
    void wire_trigger(const yaml::Node& triggers);
    void put_on_bus(Instrument& instrument, const yaml::Node& entry);
    Wiring wiring_of(const std::string& name);
    std::vector<std::string> names() const;
    Emulator::State state_of(const std::string& name) const;
    void log_changed_states();
    void act(const std::string& verb, const std::string& name, const std::vector<std::string>& arguments);

    Loop& loop_;
    std::function<void(const std::string&)> log_;
    double time_factor_ = 1;
    std::uint64_t seed_ = 1;
    std::map<std::string, Instrument> instruments_;
    std::map<std::string, Emulator::State> logged_states_;
    std::unique_ptr<Chip> chip_;
    std::unique_ptr<TriggerLine> trigger_;
    std::map<std::string, std::unique_ptr<Served>> served_;
    Camera* camera_ = nullptr;  ///< Among those.
};

}  // namespace lightbench::virtual_bench
