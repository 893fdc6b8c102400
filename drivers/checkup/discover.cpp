#include "drivers/checkup/discover.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/text.hpp"
#include "drivers/bytes_codec.hpp"
#include "drivers/checkup/attached.hpp"
#include "drivers/thorlabs/apt_controller.hpp"
#include "drivers/transport/text_link.hpp"
#include "drivers/transport/usb_ports.hpp"

namespace lightbench::drivers {
namespace {

/// Time for two tries: the first may only end a line that another protocol's query left unfinished.
constexpr Duration patience = 700_ms;
const std::string prologix = "prologix";
const std::string apt_id = "0403:faf0";

struct Probe {
    std::string driver;
    std::string name;
    /// The id, or part of the name, of the USB ports on which it is tried unasked. For an APT controller, a space and
    /// the start of its serial numbers follow.
    std::string usb;
    std::string keys;  ///< Good enough to ask for its identity.
    std::string keys_to_fill;
    std::string note;
};

// The adapter comes first, since it would pass any other query on to its bus. Binary protocols come before text.
const std::vector<Probe> probes{
    {prologix, "", "prologix"},
    {"thorlabs-k10cr1", "rotator", apt_id + " 55"},
    {"thorlabs-kdc101", "motor", apt_id + " 27", "stage: Z825", "stage: CHOOSE", "stage is Z825, Z812, Z806 or PRM1Z8"},
    {"thorlabs-bsc203", "stage", apt_id + " 70", "stage: NanoMax-300", "stage: CHOOSE, actuator: CHOOSE",
     "stage is NanoMax-300 or NanoMax-600, and actuator is DRV001 or DRV208"},
    {"thorlabs-bpc303", "piezo", apt_id + " 71"},
    {"thorlabs-kst101", "motor", apt_id + " 26", "stage: ZST225", "stage: CHOOSE",
     "stage is ZST206, ZST213, ZST225, ZFS06, ZFS13 or ZFS25"},
    {"thorlabs-lts", "stage", apt_id + " 45", "stage: LTS150", "stage: CHOOSE", "stage is LTS150 or LTS300"},
    {"thorlabs-kpz101", "piezo", apt_id + " 29"},
    {"thorlabs-mff101", "flipper", apt_id + " 37"},
    {"thorlabs-ksc101", "shutter", apt_id + " 68"},
    {"nkt-superk", "laser", "10c4:ea60"},
    {"nkt-compact", "laser", "10c4:ea60"},
    {"thorlabs-ell14", "rotator", "0403:6015"},
    {"thorlabs-sc10", "shutter", "sc10"},
    {"thorlabs-mdt693b", "piezo", "mdt693"},
    {"fianium-whitelase", "laser", "0403:6001", "most_dac: 1", "most_dac: CHOOSE",
     "most_dac is the DAC level of full power"},
    {"crystal-technology-aotf", "aotf", "", "band: [400 nm, 700 nm]", "band: CHOOSE",
     "band is the crystal's, as in [400 nm, 700 nm]"},
    {"thorlabs-pm100", "meter"},
    {"scpi", "instrument", "", "", "", "declare its parameters"},
    {"newport-1830r", "meter"},
    {"newport-1830c", "meter"},
};
const std::vector<Probe> nkt_accessories{{"nkt-select", "aotf"}, {"nkt-varia", "filter"}};

/// As a YAML string, whatever an instrument or a user put in it.
std::string yaml_string(std::string_view text) { return fmt::format("{:?}", text_field(text)); }

Task<Identity> identify(DeviceEntry entry, Context context, bool is_adapter) {
    if (!is_adapter) {
        const auto device = driver_of(entry).make(entry, context);
        co_return co_await dynamic_cast<LinkedDevice&>(*device).identify();
    }
    const auto link = link_for(entry, context, prologix_identity());
    Identity identity;
    identity.model = co_await link->connect();
    co_return identity;
}

DeviceEntry entry_for(const Probe& probe, const std::string& port) {
    const std::string text =
        fmt::format("{{driver: {}, port: {}, timeout: 250 ms, {}}}", probe.driver, yaml_string(port), probe.keys);
    return {port, yaml::Node::parse(File::from_bytes("discover", text))};
}

/// Empty if no APT controller answers. A rack can hang if it is taken for a single unit, so its address goes first.
Task<std::string> ask_apt_serial(DeviceEntry entry, Context context) {
    for (const bool is_rack : {true, false}) {
        const auto info = co_await if_answered(patience, thorlabs::apt_info(entry, context, is_rack));
        if (info) co_return std::to_string(info->serial);
    }
    co_return "";
}

/// No value if something else answers, or nothing.
Task<std::optional<Discovered>> try_probe(Probe probe, std::string port, Context context) {
    const DeviceEntry entry = entry_for(probe, port);
    Discovered found{port, probe.driver, probe.name, {}, probe.keys_to_fill, probe.note};
    try {
        found.identity =
            co_await within(patience, "the identity query", identify(entry, context, probe.driver == prologix));
    } catch (const Error& error) {
        if (error.cause() != Cause::timeout && error.cause() != Cause::instrument) throw;
        co_return std::nullopt;
    }
    if (probe.driver == prologix) {
        found.driver.clear();
        found.note = "a GPIB adapter: give each instrument on it this port and 'gpib: ADDRESS'";
    }
    co_return found;
}

struct Search {
    std::string port;
    std::optional<UsbPort> usb;  ///< No value if the user named it.
    std::vector<Discovered> found;

    std::optional<std::string> apt_serial;  ///< Of a port that the user named, once it has been asked.

    bool fits(const Probe& probe) const {
        if (probe.usb.starts_with(apt_id)) {
            const std::string serial =
                usb ? usb->device.id + " " + usb->device.serial : apt_id + " " + apt_serial.value_or("");
            return serial.starts_with(probe.usb);
        }
        if (!usb) return true;
        const std::string label = lowered(usb->device.id + " " + usb->device.name);
        if (label.find(prologix) != std::string::npos) return probe.driver == prologix;
        return !probe.usb.empty() && label.find(probe.usb) != std::string::npos;
    }
    void give_up(std::string why) {
        found.push_back({.port = port, .identity = {usb ? usb->device.name : ""}, .note = std::move(why)});
    }
};

Task<> search_port(std::shared_ptr<Search> search, Context context) {
    try {
        for (const Probe& probe : probes) {
            if (!search->usb && !search->apt_serial && probe.usb.starts_with(apt_id))
                search->apt_serial = co_await ask_apt_serial(entry_for(probe, search->port), context);
            if (!search->fits(probe)) continue;
            auto found = co_await try_probe(probe, search->port, context);
            if (!found) continue;
            search->found.push_back(*found);
            if (!probe.driver.starts_with("nkt-")) co_return;
            for (const Probe& accessory : nkt_accessories) {
                found = co_await try_probe(accessory, search->port, context);
                if (found) search->found.push_back(*found);
            }
            co_return;
        }
    } catch (const Error& error) {
        search->give_up(Error(error.cause(), error.problem(), error.remedy()).what());
        co_return;
    }
    if (!search->usb) co_return search->give_up("no known instrument answers");
    const bool asked = std::ranges::any_of(probes, [&](const Probe& probe) { return search->fits(probe); });
    search->give_up(fmt::format("{}; 'lightbench discover {}' tries every protocol", asked ? "no answer" : "not asked",
                                search->usb->path));
}

}  // namespace

Task<std::vector<Discovered>> discover(Context context, std::vector<std::string> named_ports) {
    std::vector<Discovered> found;
    if (named_ports.empty()) found = attached_instruments(context.system_root);
    // Shared, since a cancelled task ends after its caller.
    const auto shared = std::make_shared<std::vector<Search>>();
    std::vector<Search>& searches = *shared;
    for (const std::string& port : named_ports) {
        if (std::ranges::count(searches, port, &Search::port) == 0) searches.push_back({port});
    }
    const auto ports = named_ports.empty() ? usb_ports(context.system_root) : std::vector<UsbPort>();
    for (const UsbPort& port : ports) {
        const std::string& serial = port.device.serial;
        const auto is_alike = [&](const UsbPort& other) { return other.device.serial == serial; };
        const bool unique = !serial.empty() && std::ranges::count_if(ports, is_alike) == 1;
        searches.push_back({unique ? "usb:" + serial : port.path, port});
    }

    const Context apart{.executor = context.executor,
                        .virtual_folder = context.virtual_folder,
                        .record_wire = context.record_wire,
                        .system_root = context.system_root};
    std::vector<Task<>> tasks;
    for (Search& search : searches) {
        const auto open = context.links.find(search.port);
        if (open != context.links.end() && !open->second.expired()) {
            search.give_up("the daemon's bench uses it");
        } else {
            tasks.push_back(search_port({shared, &search}, apart));
        }
    }
    co_await together(std::move(tasks));
    for (const Search& search : searches) found.insert(found.end(), search.found.begin(), search.found.end());
    co_return found;
}

std::string bench_file_of(const std::vector<Discovered>& found) {
    std::string devices;
    std::string others;
    std::map<std::string, int> uses;
    for (const Discovered& each : found) {
        const std::string separator = each.identity.model.empty() || each.note.empty() ? "" : "; ";
        const std::string comment = text_field(each.identity.model + separator + each.note);
        if (each.driver.empty()) {
            others += fmt::format("# {}: {}\n", text_field(each.port), comment);
            continue;
        }
        const int use = ++uses[each.name];
        devices += fmt::format("  {}{}: {{driver: {}", each.name, use > 1 ? std::to_string(use) : "", each.driver);
        if (!each.port.empty()) devices += ", port: " + yaml_string(each.port);
        if (!each.identity.serial.empty()) devices += ", serial: " + yaml_string(each.identity.serial);
        devices += fmt::format("{}{}}} # {}\n", each.keys.empty() ? "" : ", ", each.keys, comment);
    }
    if (devices.empty())
        return others +
               "# No instrument was found. 'lightbench discover PORT' tries every protocol on a port.\ndevices: {}\n";
    return others + "devices:\n" + devices;
}

}  // namespace lightbench::drivers
