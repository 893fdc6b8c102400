#pragma once

#include "drivers/registry.hpp"

namespace lightbench::drivers {

/// An instrument, or a port on which none could be named.
struct Discovered {
    std::string port;    ///< As a bench file gives it.
    std::string driver;  ///< Empty if there is none.
    std::string name;    ///< For its entry.
    Identity identity;
    std::string keys;  ///< Further keys of its entry, which only the user can fill in.
    std::string note;
};

/// Sends identity queries to `named_ports`, with every protocol. With none named, it asks the USB serial ports whose
/// identity fits an instrument, with that instrument's protocol. Ports that `context` has open are left alone.
Task<std::vector<Discovered>> discover(Context context, std::vector<std::string> named_ports);

/// A bench file to start from.
std::string bench_file_of(const std::vector<Discovered>& found);

}  // namespace lightbench::drivers
