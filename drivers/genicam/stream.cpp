#include "drivers/genicam/stream.hpp"

#include <algorithm>

namespace lightbench::drivers::genicam {
namespace {

/// Between the packets of a frame, after which it counts as damaged. It is Aravis's default.
constexpr Duration longest_gap = 100_ms;

/// Aravis also hands a buffer back, unfilled, for a packet that it does not understand.
bool holds_frame(ArvBuffer* buffer) {
    const ArvBufferStatus status = arv_buffer_get_status(buffer);
    return status != ARV_BUFFER_STATUS_CLEARED && status < ARV_BUFFER_STATUS_FILLING;
}

}  // namespace

Stream::Stream(ArvCamera* camera, int buffers)
    : stream_(call(arv_camera_create_stream, camera, nullptr, nullptr)),
      payload_(call(arv_camera_get_payload, camera)),
      buffers_(buffers) {
    // With the default buffer, most packets of a large frame are lost.
    if (ARV_IS_GV_STREAM(stream_.get()) != 0) {
        g_object_set(stream_.get(), "socket-buffer", ARV_GV_STREAM_SOCKET_BUFFER_FIXED, "socket-buffer-size",
                     static_cast<int>(std::max<std::size_t>(2 * payload_, 1 << 22)), nullptr);
    }
    for (int index = 0; index < buffers; ++index)
        arv_stream_push_buffer(stream_.get(), arv_buffer_new_allocate(payload_));
}

Owned<ArvBuffer> Stream::next(Duration limit) const {
    while (Owned<ArvBuffer> buffer{arv_stream_timeout_pop_buffer(stream_.get(), static_cast<guint64>(limit / 1_us))}) {
        // Never the same buffer again: handed back unfilled, it would still have its old frame and status.
        arv_stream_push_buffer(stream_.get(), arv_buffer_new_allocate(payload_));
        if (holds_frame(buffer.get())) return buffer;
        limit = 0_s;
    }
    return nullptr;
}

void Stream::drop_waiting() const {
    for (int dropped = 0; dropped < buffers_ && next(0_s);) ++dropped;
}

void Stream::allow_for(Duration exposure) const {
    if (ARV_IS_GV_STREAM(stream_.get()) == 0) return;
    const double microseconds = std::min<double>((exposure + longest_gap) / 1_us, G_MAXUINT);
    g_object_set(stream_.get(), "frame-retention", static_cast<guint>(microseconds), nullptr);
}

}  // namespace lightbench::drivers::genicam
