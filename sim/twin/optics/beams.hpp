// A Jones field is carried as one or two scalar beams, each with a Jones vector that is the same everywhere. Plates
// change only those vectors, and so cost nothing. Only a geometric layer mixes the beams.
#pragma once

#include "sim/twin/design.hpp"
#include "sim/twin/twin.hpp"

namespace lightbench::twin {

/// Where a geometric layer's phase is p, it adds plus exp(jp) + minus exp(-jp) + plain times one beam to another.
struct Coupling {
    int from = 0;
    int to = 0;
    std::complex<double> plus;
    std::complex<double> minus;
    std::complex<double> plain;
};

struct Beams {
    Beams(const Design& design, Length wavelength, Direction direction);

    /// By layer; none for one that is not geometric. The beams that leave are numbered from 0, with none left out.
    std::vector<std::vector<Coupling>> couplings;
    /// The intensity on the sensor is this, times the sum of the last beams' intensities.
    double transmission = 1;
};

}  // namespace lightbench::twin
