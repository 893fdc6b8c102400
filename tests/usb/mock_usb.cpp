#include "tests/usb/mock_usb.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/ioctl.h>
#include <linux/usbdevice_fs.h>
#include <poll.h>
#include <umockdev.h>
#include <unistd.h>

#include <deque>
#include <list>
#include <mutex>
#include <optional>

#include "common/descriptor.hpp"
#include "drivers/bytes_codec.hpp"
#include "tests/support.hpp"

namespace lightbench::testing {
namespace {

using drivers::little_endian;
using drivers::read_little_endian;
using Data = std::shared_ptr<UMockdevIoctlData>;

Data resolve(UMockdevIoctlData* from, std::size_t offset, std::size_t length) {
    return {umockdev_ioctl_data_resolve(from, offset, length, nullptr), g_object_unref};
}

struct Urb {
    Data record;
    Data buffer;

    usbdevfs_urb& fields() const { return *reinterpret_cast<usbdevfs_urb*>(record->data); }
    std::string bytes() const {
        return {reinterpret_cast<char*>(buffer->data), static_cast<std::size_t>(buffer->data_len)};
    }
};

/// The kernel's side of a device, and the device's side of its USB class.
struct Node {
    MockUsb::Device device;
    std::mutex& mutex;
    std::vector<std::string>& history;
    std::string path;
    Descriptor terminal;
    bool plugged = true;
    std::deque<Urb> waiting;
    std::deque<Urb> finished;
    std::string to_emulator;
    std::string from_emulator;
    int last_tag = 0;
    int request_tag = 0;
    bool owes_short_packet = false;
    int checks_pending = 0;
    bool input_halted = false;
    bool output_stalled = false;
    std::optional<Urb> stalled_write;
    std::string rest_of_reply;

    static gboolean handle(UMockdevIoctlBase*, UMockdevIoctlClient* client, Node* self) {
        const std::scoped_lock lock(self->mutex);
        const int error = self->plugged ? self->answer(umockdev_ioctl_client_get_request(client),
                                                       umockdev_ioctl_client_get_arg(client))
                                        : ENODEV;
        umockdev_ioctl_client_complete(client, error == 0 ? 0 : -1, error);
        return TRUE;
    }

    int answer(unsigned long request, UMockdevIoctlData* argument) {
        switch (request) {
            case USBDEVFS_GET_CAPABILITIES:
                *reinterpret_cast<std::uint32_t*>(resolve(argument, 0, 4)->data) = USBDEVFS_CAP_NO_PACKET_SIZE_LIM;
                return 0;
            case USBDEVFS_CLAIMINTERFACE:
                return EBUSY;  // The kernel's own driver has it.
            case USBDEVFS_DISCONNECT_CLAIM:
                return device.taken ? EBUSY : 0;
            case USBDEVFS_CLEAR_HALT:
                return clear_halt(*resolve(argument, 0, sizeof(unsigned))->data);
            case USBDEVFS_RELEASEINTERFACE:
            case USBDEVFS_IOCTL:
                return 0;
            case USBDEVFS_SUBMITURB:
                return submit({resolve(argument, 0, sizeof(usbdevfs_urb))});
            case USBDEVFS_REAPURBNDELAY:
                deliver();
                if (finished.empty()) return EAGAIN;
                umockdev_ioctl_data_set_ptr(resolve(argument, 0, sizeof(void*)).get(), 0,
                                            finished.front().record.get());
                finished.pop_front();
                return 0;
            case USBDEVFS_DISCARDURB:
                if (stalled_write) return discard_stalled_write();
                if (waiting.empty()) return EINVAL;
                waiting.front().fields().status = -ENOENT;
                finish_waiting(first_packet());
                return 0;
            default:
                return ENOTTY;
        }
    }

    int discard_stalled_write() {
        stalled_write->fields().status = -ENOENT;
        stalled_write->fields().actual_length = 0;
        finished.push_back(*std::exchange(stalled_write, std::nullopt));
        return 0;
    }

    int clear_halt(int endpoint) {
        history.push_back(fmt::format("clear halt {:02X}", endpoint));
        if ((endpoint & 0x80) != 0) input_halted = false;
        return 0;
    }

    std::string first_packet() {
        const std::string reply = device.dribbles ? next_reply() : "";
        if (!reply.empty()) history.emplace_back("part of a reply");
        rest_of_reply = reply.substr(std::min<std::size_t>(16, reply.size()));
        return reply.substr(0, 16);
    }

    bool stalls(const Urb& urb) const {
        if (urb.fields().type == USBDEVFS_URB_TYPE_CONTROL) return device.refuses_clear && urb.bytes()[1] == 5;
        return input_halted && (urb.fields().endpoint & 0x80) != 0;
    }

    int submit(Urb urb) {
        usbdevfs_urb& fields = urb.fields();
        urb.buffer = resolve(urb.record.get(), offsetof(usbdevfs_urb, buffer), fields.buffer_length);
        fields.status = 0;
        const bool hid = device.kind == MockUsb::Kind::hid;
        if (stalls(urb)) {
            fields.status = -EPIPE;
        } else if (fields.type == USBDEVFS_URB_TYPE_CONTROL) {
            const std::string reply = control(urb.bytes());
            EXPECT_EQ(reply.size(), read_little_endian<std::uint16_t>(urb.bytes(), 6));
            fields.actual_length =
                static_cast<int>(reply.copy(reinterpret_cast<char*>(urb.buffer->data) + 8, fields.buffer_length - 8));
        } else if (fields.type != (hid ? USBDEVFS_URB_TYPE_INTERRUPT : USBDEVFS_URB_TYPE_BULK) ||
                   (fields.endpoint & 0x7F) != (hid ? 1 : 2)) {
            return EINVAL;
        } else if ((fields.endpoint & 0x80) != 0) {
            waiting.push_back(urb);
            return 0;
        } else if (output_stalled && !hid) {
            history.emplace_back("stalled write");
            stalled_write = urb;
            return 0;
        } else {
            EXPECT_EQ(fields.buffer_length % (hid ? 64 : 4), 0);
            hid ? terminal.write_all(urb.bytes(), "the emulator") : take_usbtmc(urb.bytes());
            fields.actual_length = fields.buffer_length;
        }
        finished.push_back(urb);
        return 0;
    }

    void take_usbtmc(const std::string& bytes) {
        const int tag = read_little_endian<std::uint8_t>(bytes, 1);
        EXPECT_TRUE(tag != 0 && tag != std::exchange(last_tag, tag) &&
                    (bytes[1] ^ bytes[2]) == static_cast<char>(0xFF));
        EXPECT_EQ(request_tag, 0) << "a request for a reply was neither answered nor aborted";
        if (bytes[0] == 2) {
            history.emplace_back("reply request");
            request_tag = tag;
            return pass_messages_on();
        }
        const std::string text = bytes.substr(12, read_little_endian<std::uint32_t>(bytes, 4));
        history.push_back("message " + text);
        to_emulator += text;
    }

    /// All at once, so that the fault "deaf" loses a whole request however the threads are scheduled.
    void pass_messages_on() { terminal.write_all(std::exchange(to_emulator, {}), "the emulator"); }

    std::string control(const std::string& setup) {
        pass_messages_on();
        const auto field = [&](int offset) { return read_little_endian<std::uint8_t>(setup, offset); };
        const bool to_endpoint = field(1) == 3 || field(1) == 4;
        EXPECT_EQ(field(0), to_endpoint ? 0xA2 : 0xA1);
        EXPECT_EQ(field(4), to_endpoint ? 0x82 : 0);
        const int status = std::max(checks_pending--, 0) > 0 ? 2 : 1;
        switch (field(1)) {
            case 3:
                history.emplace_back("abort");
                if (request_tag != field(2)) return little_endian(0x80, 2);
                std::tie(request_tag, owes_short_packet, checks_pending) = std::tuple(0, true, 1);
                return little_endian(1, 2);
            case 4:
                return little_endian(status, 8);
            case 5:
                history.emplace_back("clear");
                from_emulator.clear();
                output_stalled = false;
                std::tie(request_tag, last_tag, checks_pending) = std::tuple(0, 0, 1);
                return little_endian(1, 1);
            case 6:
                return little_endian(status, 2);
            case 7:
                return little_endian(1, 1) + std::string(13, '\0') + little_endian(2, 2) + std::string(8, '\0');
            default:
                history.push_back(fmt::format("request {}", field(1)));
                return little_endian(1, 1);
        }
    }

    void deliver() {
        if (waiting.empty() || !finished.empty()) return;
        if (std::exchange(owes_short_packet, false)) return finish_waiting("");
        if (!rest_of_reply.empty()) return finish_waiting(std::exchange(rest_of_reply, {}));
        // Also keeps libusb from spinning.
        pollfd watched{terminal.get(), POLLIN, 0};
        std::array<char, 4096> bytes{};
        if (::poll(&watched, 1, from_emulator.empty() ? 1 : 0) > 0)
            from_emulator.append(bytes.data(),
                                 std::max<ssize_t>(::read(terminal.get(), bytes.data(), bytes.size()), 0));
        if (device.kind == MockUsb::Kind::hid) {
            if (from_emulator.size() >= 64) finish_waiting(take(64));
            return;
        }
        const std::string reply = device.dribbles ? "" : next_reply();
        if (!reply.empty()) finish_waiting(reply);
    }

    std::string next_reply() {
        const std::size_t end = from_emulator.find('\n');
        if (request_tag == 0 || end == std::string::npos) return "";
        const std::string text = take(std::min<std::size_t>(end + 1, device.longest_reply));
        const int tag = std::exchange(request_tag, 0);
        return little_endian(2 | tag << 8 | (255 - tag) << 16, 4) + little_endian(std::ssize(text), 4) +
               little_endian(text.ends_with('\n') ? 1 : 0, 4) + text + std::string(-text.size() % 4, '?');
    }

    std::string take(std::size_t count) {
        std::string taken = from_emulator.substr(0, count);
        from_emulator.erase(0, count);
        return taken;
    }

    void finish_waiting(const std::string& bytes) {
        const Urb& urb = waiting.front();
        urb.fields().actual_length =
            static_cast<int>(bytes.copy(reinterpret_cast<char*>(urb.buffer->data), urb.buffer->data_len));
        finished.push_back(urb);
        waiting.pop_front();
    }
};

/// The descriptors are made up: no dump of these instruments is public.
std::string description_of(const MockUsb::Device& device, int address) {
    const std::array classes{std::pair("03", "00"), std::pair("fe", "03"), std::pair("ef", "05")};
    const auto [main_class, subclass] = classes.at(static_cast<int>(device.kind));
    const bool hid = device.kind == MockUsb::Kind::hid;
    const std::string& id = device.id;
    std::string descriptors = fmt::format(
        "1201100100000040{}{}{}{}000100000001"
        "0902{}000101008032"
        "09040000{}{}{}0000{}",
        id.substr(2, 2), id.substr(0, 2), id.substr(7, 2), id.substr(5, 2), hid ? "29" : "27", hid ? "02" : "03",
        main_class, subclass,
        hid ? "092110010001221B000705810340000107050103400001" : "070502024000000705820240000007058303020001");
    for (char& digit : descriptors) digit = static_cast<char>(std::toupper(digit));
    return fmt::format(R"(P: /devices/usb1/{socket}
N: bus/usb/001/{address:03}={descriptors}
E: SUBSYSTEM=usb
E: DEVTYPE=usb_device
E: DEVNAME=/dev/bus/usb/001/{address:03}
E: BUSNUM=001
E: DEVNUM={address:03}
A: busnum=1\n
A: devnum={address}\n
A: speed=12\n
A: bConfigurationValue=1\n
A: idVendor={vendor}\n
A: idProduct={product}\n
A: product=Mock\n
A: serial={serial}\n
A: interface0/bInterfaceClass={main_class}\n
A: interface0/bInterfaceSubClass={subclass}\n
H: descriptors={descriptors}
)",
                       fmt::arg("socket", device.socket), fmt::arg("address", address),
                       fmt::arg("descriptors", descriptors), fmt::arg("vendor", id.substr(0, 4)),
                       fmt::arg("product", id.substr(5)), fmt::arg("serial", device.serial),
                       fmt::arg("main_class", main_class), fmt::arg("subclass", subclass));
}

}  // namespace

struct MockUsb::State {
    std::mutex mutex;
    std::vector<std::string> history;
    std::list<Node> nodes;
    std::shared_ptr<UMockdevTestbed> testbed{umockdev_testbed_new(), g_object_unref};
};

MockUsb::MockUsb() : state_(std::make_unique<State>()) {}
MockUsb::~MockUsb() = default;

void MockUsb::plug(const Device& device) {
    Node& node = state_->nodes.emplace_back(device, state_->mutex, state_->history);
    if (!device.terminal.empty()) node.terminal = Descriptor::open(device.terminal, O_RDWR | O_NOCTTY);
    const int address = 1 + static_cast<int>(state_->nodes.size());
    ASSERT_TRUE(
        umockdev_testbed_add_from_string(state_->testbed.get(), description_of(device, address).c_str(), nullptr));
    const std::shared_ptr<UMockdevIoctlBase> handler(umockdev_ioctl_base_new(), g_object_unref);
    g_signal_connect(handler.get(), "handle-ioctl", G_CALLBACK(Node::handle), &node);
    node.path = fmt::format("/dev/bus/usb/001/{:03}", address);
    ASSERT_TRUE(umockdev_testbed_attach_ioctl(state_->testbed.get(), node.path.c_str(), handler.get(), nullptr));
}

void MockUsb::unplug(const std::string& socket) {
    const std::scoped_lock lock(state_->mutex);
    const std::shared_ptr<char> root(umockdev_testbed_get_root_dir(state_->testbed.get()), g_free);
    for (Node& node : state_->nodes) {
        if (node.device.socket != socket) continue;
        node.plugged = false;
        std::filesystem::remove(root.get() + node.path);
    }
    umockdev_testbed_remove_device(state_->testbed.get(), ("/sys/devices/usb1/" + socket).c_str());
}

void MockUsb::halt_inputs() {
    const std::scoped_lock lock(state_->mutex);
    for (Node& node : state_->nodes) node.input_halted = true;
}

void MockUsb::stall_outputs() {
    const std::scoped_lock lock(state_->mutex);
    for (Node& node : state_->nodes) node.output_stalled = true;
}

std::vector<std::string> MockUsb::history() const {
    const std::scoped_lock lock(state_->mutex);
    return state_->history;
}

}  // namespace lightbench::testing
