#include "daemon/bench/endpoints.hpp"

#include <fmt/format.h>
#include <pwd.h>
#include <unistd.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <cstring>
#include <fstream>
#include <map>
#include <sstream>

namespace lightbench::daemon {
namespace {

using boost::asio::ip::tcp;

std::string text_of(const tcp::endpoint& endpoint) {
    return fmt::format("{}:{}", endpoint.address().to_string(), endpoint.port());
}

/// The kernel writes ADDRESS:PORT in hexadecimal, and the address as 32-bit words in the machine's byte order.
tcp::endpoint from_kernel(const std::string& text) {
    namespace ip = boost::asio::ip;
    const std::size_t colon = text.find(':');
    const auto port = static_cast<std::uint16_t>(std::stoul(text.substr(colon + 1), nullptr, 16));
    ip::address_v6::bytes_type bytes{};
    for (std::size_t at = 0; at < colon; at += 8) {
        const auto word = static_cast<std::uint32_t>(std::stoul(text.substr(at, 8), nullptr, 16));
        std::memcpy(&bytes.at(at / 2), &word, sizeof word);
    }
    if (colon == 8) return {ip::address_v4({bytes[0], bytes[1], bytes[2], bytes[3]}), port};
    const ip::address_v6 address(bytes);
    return {address.is_v4_mapped() ? ip::address(ip::make_address_v4(ip::v4_mapped, address)) : address, port};
}

/// The user of each established connection that is not ours, by its far end.
std::map<std::string, uid_t> connections_of_other_users() {
    std::map<std::string, uid_t> users;
    for (const char* table : {"/proc/net/tcp", "/proc/net/tcp6"}) {
        std::ifstream rows(table);
        for (std::string row; std::getline(rows, row);) {
            std::string skip;
            std::string far_end;
            std::string state;
            uid_t user = 0;
            std::istringstream(row) >> skip >> skip >> far_end >> state >> skip >> skip >> skip >> user;
            if (state == "01" && user != ::geteuid()) users[text_of(from_kernel(far_end))] = user;
        }
    }
    return users;
}

/// `address` is HOST:PORT. One that cannot be looked up stands for itself.
std::vector<std::string> resolved(const std::string& address) {
    const std::size_t colon = address.rfind(':');
    std::string host = address.substr(0, colon);
    std::erase_if(host, [](char letter) { return letter == '[' || letter == ']'; });
    boost::asio::io_context context;
    boost::system::error_code unknown;
    std::vector<std::string> endpoints;
    for (const auto& found :
         tcp::resolver(context).resolve(host, address.substr(colon + 1), tcp::resolver::numeric_service, unknown))
        endpoints.push_back(text_of(found.endpoint()));
    return endpoints.empty() ? std::vector{address} : endpoints;
}

}  // namespace

std::vector<std::string> endpoints_of(const Instrument& instrument) {
    const yaml::Node& options = instrument.options();
    const std::string& driver = instrument.driver().name;
    const bool is_remote = driver.starts_with("remote-");
    const auto place = options.get<std::string>(is_remote ? "address" : "port", "");
    if (place.starts_with("virtual:") || driver == "remote-meter") return {};
    if (place.starts_with("tcp://")) return resolved(place.substr(6));
    if (!is_remote) return {};
    if (!place.starts_with("unix:")) return resolved(place);
    const std::filesystem::path socket = std::filesystem::path(options.source().path()).parent_path() / place.substr(5);
    std::error_code unreachable;
    const std::filesystem::path canonical = std::filesystem::weakly_canonical(socket, unreachable);
    return {(unreachable ? socket : canonical).string()};
}

std::vector<std::string> endpoints_of(const Instruments& instruments) {
    std::vector<std::string> all;
    for (const auto& instrument : instruments) {
        for (std::string& endpoint : endpoints_of(*instrument)) all.push_back(std::move(endpoint));
    }
    return all;
}

void refuse_light_of_other_users(const Instruments& instruments) {
    for (const auto& instrument : instruments) {
        if (!instrument->driver().gates_light) continue;
        for (const std::string& endpoint : endpoints_of(*instrument)) {
            const auto users = connections_of_other_users();
            const auto found = users.find(endpoint);
            if (found == users.end()) continue;
            const passwd* user = ::getpwuid(found->second);
            instrument->options().fail(fmt::format("{} is in use by a program of the user {}", endpoint,
                                                   user != nullptr ? user->pw_name : std::to_string(found->second)),
                                       "Use their daemon, with --data, or have them end it first", Cause::busy);
        }
    }
}

}  // namespace lightbench::daemon
