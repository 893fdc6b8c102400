#include "calibration/raw_file.hpp"

#include <fmt/format.h>

#include <bit>
#include <set>

#include "calibration/exposure.hpp"
#include "calibration/reduction/pixels.hpp"
#include "calibration/reduction/unmix.hpp"
#include "common/image_file.hpp"
#include "common/overwrite.hpp"

namespace lightbench::calibration {
namespace {

/// The frame as counts, unless it holds anything else.
std::optional<RawImage> as_counts(const Image& frame) {
    RawImage counts(frame.shape());
    mat_of(frame).convertTo(mat_of(counts), CV_16U);
    return std::ranges::equal(counts.values(), frame.values()) ? std::optional(std::move(counts)) : std::nullopt;
}

/// The bits that any pixel uses.
std::uint16_t bits_used(const RawImage& counts) {
    std::uint16_t used = 0;
    for (const std::uint16_t value : counts.values()) used |= value;
    return used;
}

/// Whether the lowest `spare` bits are unused, in a frame so varied that this is no accident.
bool leaves_unused(const RawImage& counts, int spare) {
    constexpr std::size_t varied = 8;
    if (std::countr_zero(bits_used(counts)) != spare) return false;
    std::set<std::uint16_t> levels;
    return std::ranges::any_of(
        counts.values(), [&](std::uint16_t level) { return levels.insert(level).second && levels.size() == varied; });
}

/// How far the counts were shifted up. Refuses a frame in which that is likely, but was not said.
int shift_of(const RawImage& counts, const UnmixJob& job) {
    const std::uint16_t used = bits_used(counts);
    const int spare = std::countr_zero(used);
    if (job.bits) {
        if (used >> *job.bits == 0 && !leaves_unused(counts, 16 - *job.bits)) return 0;
        if (spare >= 16 - *job.bits) return 16 - *job.bits;
        throw Error(Cause::bad_input, fmt::format("its values have more than {} bits", *job.bits), "Check --bits",
                    {job.raw});
    }
    const bool top_aligned = spare >= 2 && spare <= 8 && used >> (16 - spare) != 0 && (used >> spare & 15) == 15;
    const double black = job.black.value_or(0);
    // A black level on the file's own scale lies near its darkest pixels, and one on the sensor's scale far below them.
    if (top_aligned && black > 0 && black < 1 << (14 - spare) &&
        cv::countNonZero(mat_of(counts) < 2 * black) < static_cast<int>(counts.size() / 100 + 1)) {
        throw Error(
            Cause::bad_input,
            fmt::format("every value is a multiple of {}, so {} bits seem to be aligned to the top, and the black "
                        "level {} could be on either scale",
                        1 << spare, 16 - spare, black),
            fmt::format("Add --bits {} to shift the values down, or --bits 16 to take them as they are", 16 - spare),
            {job.raw});
    }
    return 0;
}

/// A dark or flat frame may have been saved by another program than the raw frame, or be an average.
int shift_of_other(const Image& image, const std::filesystem::path& path, int raw_shift, const UnmixJob& job) {
    if (!job.bits) return 0;
    const int spare = 16 - *job.bits;
    if (std::ranges::max(image.values()) >= static_cast<float>(1 << *job.bits)) return spare;
    const std::optional<RawImage> counts = as_counts(image);
    if (counts && leaves_unused(*counts, spare)) return spare;
    if (!counts || raw_shift == 0 || std::countr_zero(bits_used(*counts)) >= spare) return raw_shift;
    throw Error(Cause::bad_input, "the raw frame is aligned to the top bits, and this one could be on either scale",
                "Save it as the raw frame was, or an average as floats on that scale", {path});
}

void require_agreement(const ImageNotes& notes, const std::filesystem::path& path, Mosaic mosaic,
                       std::optional<double> black) {
    try {
        lightbench::require_agreement(notes, mosaic, black);
    } catch (const Error& error) {
        throw error.at({path});
    }
}

/// With one image.
ImageFile read_frame(const std::filesystem::path& path) {
    const File file = File::read(path);
    ImageFile frame = read_frames(file);
    only_image(frame, file);
    return frame;
}

Image read_like(const std::filesystem::path& path, const Image& frame, int shift, const UnmixJob& job) {
    ImageFile file = read_frame(path);
    require_agreement(file, path, job.mosaic.value(), {});
    Image image = std::move(file.stack.images.front());
    if (image.shape() != frame.shape()) {
        throw Error(Cause::bad_input,
                    fmt::format("it has {} x {} pixels, but the raw frame has {} x {}", image.rows(), image.columns(),
                                frame.rows(), frame.columns()),
                    "Take it with the same sensor region", {path});
    }
    mat_of(image) /= 1 << shift_of_other(image, path, shift, job);
    return image;
}

/// The gains that even out a flat frame, and leave each plane's mean as it was.
Image gains_from(Image flat, const Correction& correction, const UnmixJob& job) {
    const cv::Mat_<float> values = mat_of(flat);
    correction.dark != nullptr ? cv::subtract(values, mat_of(*correction.dark), values)
                               : cv::subtract(values, correction.black, values);
    if (!(std::ranges::min(flat.values()) > 0)) {
        throw Error(Cause::bad_input, "some of its pixels are no brighter than the dark level",
                    "Give a frame of even, bright light", {job.flat});
    }
    return evening_gains(flat, job.mosaic.value());
}

}  // namespace

UnmixOutcome unmix_file(UnmixJob job) {
    if (!std::isfinite(job.black.value_or(0)))
        throw Error(Cause::bad_input, "the black level is not a number", "Give it in counts");
    if (job.black.value_or(0) != 0 && !job.dark.empty())
        throw Error(Cause::bad_input, "a dark frame holds the black level already", "Give --black or --dark");
    refuse_overwriting(job.out, {job.raw, job.matrix, job.dark, job.flat});
    const ColourMatrix matrix = read_colour_matrix(File::read(job.matrix));
    ImageFile raw = read_frame(job.raw);
    Image& frame = raw.stack.images.front();
    if (!job.mosaic) job.mosaic = raw.mosaic;
    if (!job.mosaic) {
        throw Error(Cause::bad_input, "the file does not name its colour pattern",
                    "Give --pattern, as RGGB, GRBG, GBRG or BGGR", {job.raw});
    }
    const Mosaic mosaic = *job.mosaic;
    if (mosaic == Mosaic::mono)
        throw Error(Cause::bad_input, "a monochrome frame has no colours to unmix", "Use RGGB, GRBG, GBRG or BGGR");
    const Sampling sampling = job.cells ? Sampling::cells : Sampling::pixels;
    UnmixOutcome outcome{unmixed_shape(frame.shape(), sampling)};
    int shift = 0;
    if (std::optional<RawImage> counts = as_counts(frame)) {
        shift = shift_of(*counts, job);
        mat_of(*counts) /= 1 << shift;
        mat_of(frame) /= 1 << shift;
        const int bits = job.bits.value_or(std::max<int>(8, std::bit_width(bits_used(*counts))));
        outcome.clipped = levels_of(*counts, {frame.shape(), mosaic, bits}).clipped;
    }
    const bool gives_black = job.black && job.dark.empty();
    require_agreement(raw, job.raw, mosaic, gives_black ? std::optional(*job.black * (1 << shift)) : std::nullopt);
    Correction correction{raw.black ? 0 : static_cast<float>(job.black.value_or(0))};
    Image dark;
    Image gain;
    if (!job.dark.empty()) correction.dark = &(dark = read_like(job.dark, frame, shift, job));
    if (!dark.empty() && cv::mean(mat_of(dark))[0] > 2 * std::abs(cv::mean(mat_of(frame))[0]) + 1) {
        throw Error(Cause::bad_input, "it is over twice as bright as the raw frame",
                    "Give the dark frame on the same scale, or add --bits", {job.dark});
    }
    if (dark.empty() && raw.black) {
        correction.dark = &(dark = black_frame(raw));
        mat_of(dark) /= 1 << shift;
    }
    if (!job.flat.empty())
        correction.gain = &(gain = gains_from(read_like(job.flat, frame, shift, job), correction, job));

    const std::size_t size = outcome.shape.size() * matrix.size();
    const auto result = std::make_unique_for_overwrite<float[]>(size);
    try {
        unmix(frame, correction, mosaic, matrix, sampling, {result.get(), size});
    } catch (const Error& error) {
        throw error.at({job.raw});
    }
    write_npy(
        job.out, {result.get(), size},
        {static_cast<std::size_t>(outcome.shape.rows), static_cast<std::size_t>(outcome.shape.columns), matrix.size()});
    return outcome;
}

}  // namespace lightbench::calibration
