#include "sim/bench/control_socket.hpp"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <array>

#include "common/error.hpp"

namespace lightbench::virtual_bench {
namespace {

constexpr std::size_t longest_line = 4096;

/// `action` is bind or connect.
bool attach(int (*action)(int, const sockaddr*, socklen_t), const Descriptor& socket,
            const std::filesystem::path& path) {
    const SocketPath name(path);
    sockaddr_un address{AF_UNIX};
    name.short_path().copy(address.sun_path, sizeof address.sun_path - 1);
    return action(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

/// False once the other side has gone, or has stayed silent.
bool receive_more(const Descriptor& socket, std::string& received, int flags) {
    std::array<char, 4096> buffer;
    const auto count = ::recv(socket.get(), buffer.data(), buffer.size(), flags);
    if (count > 0) received.append(buffer.data(), count);
    return count > 0 || (count < 0 && errno == EAGAIN && flags == MSG_DONTWAIT);
}

bool send_line(const Descriptor& socket, std::string line) {
    line += '\n';
    return ::send(socket.get(), line.data(), line.size(), MSG_NOSIGNAL | MSG_DONTWAIT) == std::ssize(line);
}

}  // namespace

ControlSocket::ControlSocket(Loop& loop, const std::filesystem::path& path,
                             std::function<std::string(const std::string&)> answer)
    : answer_(std::move(answer)), listener_(::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)) {
    std::filesystem::remove(path);
    if (!attach(::bind, listener_, path) || ::chmod(path.c_str(), 0600) != 0 || ::listen(listener_.get(), 16) != 0) {
        throw os_error(Cause::storage, "cannot listen on " + path.string(), "Choose a folder on a local disk");
    }
    accepting_ = loop.when_readable(listener_.get(), [this, &loop] {
        Descriptor socket(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
        if (!socket) return;
        const auto client = clients_.insert(clients_.end(), {std::move(socket)});
        client->reading = loop.when_readable(client->socket.get(), [this, client] { serve(client); });
    });
}

void ControlSocket::serve(std::list<Client>::iterator client) {
    std::string& received = client->received;
    bool sound = receive_more(client->socket, received, MSG_DONTWAIT);
    for (auto end = received.find('\n'); sound && end != std::string::npos; end = received.find('\n')) {
        sound = send_line(client->socket, answer_(received.substr(0, end)));
        received.erase(0, end + 1);
    }
    if (!sound || received.size() > longest_line) clients_.erase(client);
}

std::optional<std::string> ask_control(const std::filesystem::path& path, const std::string& line) {
    const Descriptor socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const timeval patience{5, 0};
    for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
        ::setsockopt(socket.get(), SOL_SOCKET, option, &patience, sizeof patience);
    }
    if (!attach(::connect, socket, path) || !send_line(socket, line)) return std::nullopt;
    std::string received;
    while (!received.ends_with('\n')) {
        if (!receive_more(socket, received, 0)) return std::nullopt;
    }
    received.pop_back();
    return received;
}

}  // namespace lightbench::virtual_bench
