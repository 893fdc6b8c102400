#pragma once

#include "common/units.hpp"
#include "drivers/genicam/aravis.hpp"

namespace lightbench::drivers::genicam {

/// The frames of one acquisition. A new stream has none of an old one's, of which a socket can hold any number.
class Stream {
public:
    /// Up to `buffers` frames can wait.
    Stream(ArvCamera* camera, int buffers);

    /// The next frame, whole or damaged; null if none comes within `limit`.
    Owned<ArvBuffer> next(Duration limit) const;
    void drop_waiting() const;
    /// Some cameras send a frame's first packet when its exposure begins.
    void allow_for(Duration exposure) const;

private:
    Owned<ArvStream> stream_;
    std::size_t payload_;
    int buffers_;
};

}  // namespace lightbench::drivers::genicam
