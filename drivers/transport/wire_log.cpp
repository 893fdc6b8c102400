#include "drivers/transport/wire_log.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <sstream>

#include "common/descriptor.hpp"
#include "common/text.hpp"
#include "drivers/nkt/interbus_codec.hpp"
#include "drivers/text_codec.hpp"
#include "drivers/thorlabs/apt_codec.hpp"
#include "drivers/ti/dlpc900_codec.hpp"

namespace lightbench::drivers {
namespace {

struct Transfer {
    double time;
    std::string device;
    std::string kind;
    std::string bytes;  ///< For `open`, the protocol.
    Place place;
};

std::string hex_of(std::string_view bytes) {
    const auto* first = reinterpret_cast<const std::uint8_t*>(bytes.data());
    return fmt::format("{:02X}", fmt::join(first, first + bytes.size(), " "));
}

std::deque<Transfer> parse(const File& log) {
    std::deque<Transfer> transfers;
    std::string_view text = log.bytes();
    if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
    std::istringstream lines{std::string(text)};
    Place place{log.path()};
    for (std::string line; std::getline(lines, line);) {
        ++place.line;
        if (trimmed(line).empty() || trimmed(line).starts_with('#')) continue;
        const auto malformed = [&] {
            return Error(Cause::bad_input, "this is not a line of a wire log", "Give a file that 'record' wrote",
                         place);
        };
        std::istringstream words{std::string(trimmed(line))};
        Transfer transfer{.place = place};
        if (!(words >> transfer.time >> transfer.device >> transfer.kind)) throw malformed();
        if (transfer.kind == "open") std::getline(words >> std::ws, transfer.bytes);
        if (transfer.kind != "open" && transfer.kind != ">" && transfer.kind != "<") throw malformed();
        for (std::string word; words >> word;) {
            const auto byte = hexadecimal(word);
            if (!byte || word.size() != 2) throw malformed();
            transfer.bytes += static_cast<char>(*byte);
        }
        transfers.push_back(std::move(transfer));
    }
    if (transfers.empty()) throw Error(Cause::bad_input, "the wire log is empty", "Record it again", {log.path()});
    return transfers;
}

class Recorder final : public Transport {
public:
    Recorder(std::unique_ptr<Transport> inner, std::string device, std::string protocol,
             std::shared_ptr<const LineSink> sink)
        : inner_(std::move(inner)),
          device_(std::move(device)),
          protocol_(std::move(protocol)),
          sink_(std::move(sink)) {}

    Task<> open() override {
        co_await inner_->open();
        protocol_noted_ = false;
    }
    Task<> write(std::string bytes) override {
        note(">", bytes);
        return inner_->write(std::move(bytes));
    }
    Task<std::string> read(Duration limit) override {
        std::string bytes = co_await inner_->read(limit);
        if (!bytes.empty()) note("<", bytes);
        co_return bytes;
    }
    void wake() override { inner_->wake(); }
    void hurry(bool urgent) override { inner_->hurry(urgent); }
    Task<> clear() override { return inner_->clear(); }

private:
    void note(std::string_view direction, std::string_view bytes) {
        const bool noted = std::exchange(protocol_noted_, *sink_ != nullptr);
        if (!*sink_) return;
        const std::string start = fmt::format("{:.6f} {}", monotonic_now().si(), device_);
        if (!noted) (*sink_)(fmt::format("{} open {}\n", start, protocol_));
        (*sink_)(fmt::format("{} {} {}\n", start, direction, hex_of(bytes)));
    }

    std::unique_ptr<Transport> inner_;
    std::string device_;
    std::string protocol_;
    std::shared_ptr<const LineSink> sink_;
    bool protocol_noted_ = false;
};

class Replayer final : public Transport {
public:
    Replayer(std::deque<Transfer> transfers, std::string file)
        : transfers_(std::move(transfers)), file_(std::move(file)) {}

    Task<> open() override { co_return; }
    Task<> write(std::string bytes) override {
        const auto next = std::ranges::find(transfers_, ">", &Transfer::kind);
        if (next == transfers_.end()) {
            throw Error(Cause::instrument, "the driver sent " + hex_of(bytes) + " after the end of the log", {},
                        {file_});
        }
        if (next->bytes != bytes) {
            throw Error(Cause::instrument, "the driver sent " + hex_of(bytes) + ", not what was recorded", {},
                        next->place);
        }
        transfers_.erase(next);
        co_return;
    }
    Task<std::string> read(Duration limit) override {
        if (transfers_.empty() || transfers_.front().kind != "<") {
            co_await sleep_for(limit);
            co_return std::string();
        }
        std::string bytes = std::move(transfers_.front().bytes);
        transfers_.pop_front();
        co_return bytes;
    }

private:
    std::deque<Transfer> transfers_;
    std::string file_;
};

std::optional<std::string> next_message(const std::string& protocol, std::string& pending, bool from_host) {
    if (protocol == "DLPC900") return dlpc900::take_described(pending, from_host);
    if (protocol == "Interbus") {
        const auto frame = interbus::take_frame(pending);
        return frame ? std::optional(interbus::describe(*frame)) : std::nullopt;
    }
    if (protocol.starts_with("APT")) {
        const auto message = apt::take_message(pending);
        return message ? std::optional(apt::describe(*message)) : std::nullopt;
    }
    if (pending.empty()) return std::nullopt;
    return fmt::format("{:?}", std::exchange(pending, {}));
}

}  // namespace

LineSink appender(std::filesystem::path path) {
    return [path = std::move(path), file = std::make_shared<Descriptor>()](const std::string& line) {
        if (!*file) *file = Descriptor::open(path, O_WRONLY | O_CREAT | O_APPEND);
        // A full disk must not stop the command that turns the light off.
        std::ignore = ::write(file->get(), line.data(), line.size());
    };
}

std::unique_ptr<Transport> recording_transport(std::unique_ptr<Transport> inner, std::string device,
                                               std::string protocol, std::shared_ptr<const LineSink> sink) {
    std::ranges::replace(device, ' ', '_');
    return std::make_unique<Recorder>(std::move(inner), std::move(device), std::move(protocol), std::move(sink));
}

std::unique_ptr<Transport> replay_transport(const File& log, const std::string& device) {
    std::deque<Transfer> transfers = parse(log);
    const std::string first = transfers.front().device;
    const bool several = std::ranges::any_of(transfers, [&](const Transfer& each) { return each.device != first; });
    std::erase_if(transfers,
                  [&](const Transfer& each) { return each.kind == "open" || (several && each.device != device); });
    if (transfers.empty()) {
        throw Error(Cause::bad_input, "the log has nothing of a device named " + device,
                    "Name the device as the log does", {log.path()});
    }
    return std::make_unique<Replayer>(std::move(transfers), log.path());
}

std::string decode_wire_log(const File& log) {
    const std::deque<Transfer> transfers = parse(log);
    std::map<std::string, std::string> protocols;
    std::map<std::string, std::string> pending;
    std::string text;
    for (const Transfer& transfer : transfers) {
        const auto print = [&](const std::string& message) {
            text += fmt::format("{:10.4f} {} {} {}\n", transfer.time - transfers.front().time, transfer.device,
                                transfer.kind, message);
        };
        if (transfer.kind == "open") {
            print(protocols[transfer.device] = transfer.bytes);
            continue;
        }
        std::string& stream = pending[transfer.device + transfer.kind] += transfer.bytes;
        while (const auto message = next_message(protocols[transfer.device], stream, transfer.kind == ">"))
            print(*message);
    }
    return text;
}

}  // namespace lightbench::drivers
