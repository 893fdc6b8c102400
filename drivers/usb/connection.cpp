#include "drivers/usb/connection.hpp"

#include <absl/cleanup/cleanup.h>
#include <fmt/format.h>
#include <libusb-1.0/libusb.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "common/error.hpp"
#include "drivers/task.hpp"

namespace lightbench::drivers::usb {
namespace {

constexpr Duration write_limit = 10_s;
constexpr Duration longest_stall_in_a_hurry = 40_ms;
constexpr Duration request_limit = 2_s;

/// To libusb, zero means for ever.
unsigned milliseconds(Duration limit) { return static_cast<unsigned>(std::max(1.0, std::ceil(limit / 1_ms))); }

unsigned char* bytes_of(std::string& buffer) { return reinterpret_cast<unsigned char*>(buffer.data()); }

}  // namespace

Connection::Connection(Attached device, int interface_class) : device_(std::move(device)) {
    // A context of its own: before libusb 1.0.27, threads that share one can race at the end of a blocking transfer.
    // A new one also lists the devices afresh, where no udev tells it of one that was plugged in again.
    libusb_context* context = nullptr;
    check(libusb_init(&context));
    context_.reset(context, libusb_exit);

    libusb_device** list = nullptr;
    const auto count = libusb_get_device_list(context, &list);
    check(static_cast<int>(count));
    const absl::Cleanup listed = [list] { libusb_free_device_list(list, 1); };
    libusb_device** found = std::find_if(list, list + count, [&](libusb_device* each) {
        return libusb_get_bus_number(each) == device_.bus && libusb_get_device_address(each) == device_.address;
    });
    if (found == list + count) check(LIBUSB_ERROR_NO_DEVICE);

    libusb_device_handle* handle = nullptr;
    check(libusb_open(*found, &handle));
    handle_.reset(handle, libusb_close);
    find_endpoints(interface_class);
    libusb_set_auto_detach_kernel_driver(handle, 1);
    check(libusb_claim_interface(handle, interface_));
    claim_.reset(handle, [number = interface_](libusb_device_handle* own) { libusb_release_interface(own, number); });
}

void Connection::find_endpoints(int interface_class) {
    libusb_config_descriptor* configuration = nullptr;
    check(libusb_get_active_config_descriptor(libusb_get_device(handle_.get()), &configuration));
    const absl::Cleanup owned = [configuration] { libusb_free_config_descriptor(configuration); };
    // A USBTMC interface also has an interrupt endpoint, for service requests.
    const bool bulk = interface_class != hid_class;
    const int type = bulk ? LIBUSB_TRANSFER_TYPE_BULK : LIBUSB_TRANSFER_TYPE_INTERRUPT;
    for (const libusb_interface& each : std::span(configuration->interface, configuration->bNumInterfaces)) {
        if (each.num_altsetting == 0) continue;
        const libusb_interface_descriptor& setting = *each.altsetting;
        if ((setting.bInterfaceClass << 8 | setting.bInterfaceSubClass) != interface_class) continue;
        interface_ = setting.bInterfaceNumber;
        in_ = out_ = {};
        for (const libusb_endpoint_descriptor& endpoint : std::span(setting.endpoint, setting.bNumEndpoints)) {
            if ((endpoint.bmAttributes & LIBUSB_TRANSFER_TYPE_MASK) != type) continue;
            const bool inward = (endpoint.bEndpointAddress & LIBUSB_ENDPOINT_IN) != 0;
            (inward ? in_ : out_) = {endpoint.bEndpointAddress, bulk};
        }
        if (in_.address != 0 && out_.address != 0) return;
    }
    throw Error(Cause::instrument, "the USB device " + device_.id + " has no interface that the driver can use",
                "Check that the driver fits the instrument");
}

void Connection::write(std::string bytes) const {
    if (transfer(out_, bytes, write_limit) < std::ssize(bytes)) check(LIBUSB_ERROR_TIMEOUT);
}

bool Connection::try_write(std::string bytes, const Hurry& hurry) const {
    for (const Duration deadline = monotonic_now() + write_limit; !bytes.empty();) {
        if (monotonic_now() > deadline) check(LIBUSB_ERROR_TIMEOUT);
        const int moved = transfer(out_, bytes, longest_stall_in_a_hurry);
        if (moved == 0 && hurry) return false;
        bytes.erase(0, moved);
    }
    return true;
}

std::string Connection::read(int most, Duration limit) const {
    std::string bytes(most, '\0');
    bytes.resize(transfer(in_, bytes, limit));
    return bytes;
}

int Connection::transfer(Endpoint endpoint, std::string& buffer, Duration limit) const {
    int moved = 0;
    const int result = (endpoint.bulk ? libusb_bulk_transfer : libusb_interrupt_transfer)(
        handle_.get(), endpoint.address, bytes_of(buffer), static_cast<int>(buffer.size()), &moved,
        milliseconds(limit));
    if (result == LIBUSB_ERROR_PIPE) libusb_clear_halt(handle_.get(), endpoint.address);
    // A transfer that times out may still have moved some packets.
    if (result != LIBUSB_ERROR_TIMEOUT) check(result);
    return moved;
}

std::string Connection::ask(Recipient recipient, int request, int value, int size) const {
    const bool of_interface = recipient == Recipient::interface;
    const int type = LIBUSB_ENDPOINT_IN | int{LIBUSB_REQUEST_TYPE_CLASS} |
                     (of_interface ? LIBUSB_RECIPIENT_INTERFACE : LIBUSB_RECIPIENT_ENDPOINT);
    std::string reply(size, '\0');
    const int result =
        libusb_control_transfer(handle_.get(), type, request, value, of_interface ? interface_ : in_.address,
                                bytes_of(reply), size, milliseconds(request_limit));
    if (result != LIBUSB_ERROR_PIPE) check(result);
    return reply;
}

void Connection::clear_output_halt() const { check(libusb_clear_halt(handle_.get(), out_.address)); }

void Connection::check(int result) const {
    if (result >= 0) return;
    const std::string device = fmt::format("the USB device {} at {}", device_.id, device_.socket);
    if (result == LIBUSB_ERROR_ACCESS) {
        throw Error(Cause::denied, "you may not open " + device,
                    fmt::format(R"(Put SUBSYSTEM=="usb", ATTR{{idVendor}}=="{}", GROUP="plugdev", MODE="0660" in )"
                                "/etc/udev/rules.d/60-lightbench.rules, join that group, and plug it in again",
                                device_.id.substr(0, 4)));
    }
    if (result == LIBUSB_ERROR_BUSY) throw Error(Cause::busy, "another program has " + device, "Close that program");
    throw Error(result == LIBUSB_ERROR_TIMEOUT ? Cause::timeout : Cause::link_lost,
                fmt::format("{} failed: {}", device, libusb_strerror(result)),
                "Check the cable and the instrument's power");
}

}  // namespace lightbench::drivers::usb
