#include "drivers/genicam/aravis.hpp"

#include <arpa/inet.h>

#include <mutex>
#include <thread>
#include <vector>

namespace lightbench::drivers::genicam {
namespace {

constexpr int control_port = 3956;
constexpr auto longest_heartbeat = std::chrono::seconds(10);
const std::string check_cable = "Check the camera's cable, power and address";

Owned<ArvCamera> camera_on(const Owned<ArvDevice>& device) {
    return Owned<ArvCamera>(call(arv_camera_new_with_device, device.get()));
}

/// Connecting a UDP socket sends nothing, and has the kernel choose the interface.
Owned<GSocketAddress> local_end_towards(GInetAddress* camera) {
    const Owned<GSocket> socket(
        call(g_socket_new, G_SOCKET_FAMILY_IPV4, G_SOCKET_TYPE_DATAGRAM, G_SOCKET_PROTOCOL_UDP));
    const Owned<GSocketAddress> far_end(g_inet_socket_address_new(camera, control_port));
    call(g_socket_connect, socket.get(), far_end.get(), nullptr);
    return Owned<GSocketAddress>(call(g_socket_get_local_address, socket.get()));
}

}  // namespace

void check(GError* error) {
    if (error == nullptr) return;
    const std::shared_ptr<GError> owned(error, g_error_free);
    const std::string problem = std::string("Aravis says: ") + error->message;
    const auto is = [&](int code) { return g_error_matches(error, ARV_DEVICE_ERROR, code) != 0; };
    if (is(ARV_DEVICE_ERROR_TIMEOUT)) throw Error(Cause::timeout, problem, check_cable);
    if (error->domain == G_IO_ERROR || is(ARV_DEVICE_ERROR_NOT_CONNECTED) || is(ARV_DEVICE_ERROR_NOT_FOUND) ||
        is(ARV_DEVICE_ERROR_TRANSFER_ERROR)) {
        throw Error(Cause::link_lost, problem, check_cable);
    }
    // After a power cut or a missed heartbeat the camera answers, but obeys only a new connection.
    if (is(ARV_DEVICE_ERROR_NOT_CONTROLLER) || is(ARV_DEVICE_ERROR_PROTOCOL_ERROR_ACCESS_DENIED))
        throw Error(Cause::link_lost, problem, "Check the camera's power, and that no other program controls it");
    throw Error(Cause::instrument, problem);
}

bool is_ipv4_address(const std::string& text) {
    in_addr parsed{};
    return ::inet_pton(AF_INET, text.c_str(), &parsed) == 1;
}

Owned<ArvCamera> open_gige(const std::string& address) {
    const Owned<GInetAddress> camera(g_inet_address_new_from_string(address.c_str()));
    const Owned<GSocketAddress> local = local_end_towards(camera.get());
    GInetAddress* own = g_inet_socket_address_get_address(reinterpret_cast<GInetSocketAddress*>(local.get()));
    GError* error = nullptr;
    const Owned<ArvDevice> device(arv_gv_device_new(own, camera.get(), &error));
    try {
        check(error);
    } catch (const Error& cause) {
        throw Error(Cause::link_lost, "no camera answers at " + address + "; " + cause.problem(), check_cable);
    }
    ArvGvDevice* gige = ARV_GV_DEVICE(device.get());
    // For root, Aravis would use a packet socket, which takes the machine's other traffic for frames until it has set
    // its filter. Frames then go missing or come out of step, or it aborts for want of memory.
    arv_gv_device_set_stream_options(gige, ARV_GV_STREAM_OPTION_PACKET_SOCKET_DISABLED);
    // A camera stays with a program that has ended, such as the last daemon, until its heartbeat is overdue.
    const auto deadline = std::chrono::steady_clock::now() + longest_heartbeat;
    while (arv_gv_device_is_controller(gige) == 0) {
        if (std::chrono::steady_clock::now() > deadline)
            throw Error(Cause::busy, "another program controls the camera at " + address, "Close that program");
        std::this_thread::sleep_for(std::chrono::milliseconds(100));
        arv_gv_device_take_control(gige, nullptr);
    }
    return camera_on(device);
}

Owned<ArvCamera> open_usb(const std::string& serial) {
    static std::mutex one_list;
    const std::scoped_lock lock(one_list);
    ArvInterface* bus = arv_uv_interface_get_instance();
    arv_interface_update_device_list(bus);
    std::vector<std::string> names;
    for (unsigned index = 0; index < arv_interface_get_n_devices(bus); ++index) {
        if (serial.empty() || g_strcmp0(serial.c_str(), arv_interface_get_device_serial_nbr(bus, index)) == 0)
            names.emplace_back(arv_interface_get_device_id(bus, index));
    }
    if (names.size() > 1)
        throw Error(Cause::bad_input, "several USB3 Vision cameras are attached", "Give its 'serial'");
    Owned<ArvDevice> device;
    if (!names.empty()) device.reset(call(arv_interface_open_device, bus, names[0].c_str()));
    if (!device) {
        throw Error(Cause::link_lost, "no USB3 Vision camera " + (serial.empty() ? "" : serial + " ") + "can be opened",
                    "Give a GigE camera's 'address'. If 'lightbench discover' lists this one, a udev rule must let "
                    "you open it");
    }
    // The synchronous mode, which is this version's default, loses data when the machine is busy.
    arv_uv_device_set_usb_mode(ARV_UV_DEVICE(device.get()), ARV_UV_USB_MODE_ASYNC);
    return camera_on(device);
}

}  // namespace lightbench::drivers::genicam
