// How a propagator's beams pass a geometric layer.
#include <algorithm>

#include "sim/twin/optics/interpolation.hpp"
#include "sim/twin/optics/propagator.hpp"

namespace lightbench::twin {

std::span<const Coupling> Propagator::couplings_at(std::size_t screen) const {
    if (screen == 0 || path_.screens[screen].sheets.empty()) return {};
    return path_.beams.couplings[path_.screens[screen].sheets[0].layer];
}

Buffer<Complex> Propagator::coupled_transmission(std::size_t screen, const Coupling& coupling) const {
    Field values = downloaded(backend_, layer_transmission(screen));
    const Complex plus(coupling.plus);
    const Complex minus(coupling.minus);
    const Complex plain(coupling.plain);
    for (Complex& value : values.values()) value = plus * value + minus * std::conj(value) + plain;
    auto result = uploaded(backend_, values);
    backend_.finish();
    return result;
}

Propagator::Fields Propagator::mixed(std::size_t screen, const Fields& fields, int Coupling::* from,
                                     int Coupling::* to) const {
    Fields result;
    for (std::size_t index = 0; const Coupling& coupling : couplings_at(screen)) {
        result.resize(std::max<std::size_t>(result.size(), coupling.*to + 1));
        const Buffer<Complex>& coupler = couplers_[screen][index++];
        // A beam that goes no further has no derivative.
        if (coupling.*from < std::ssize(fields) && fields[coupling.*from].memory)
            backend_.add_product(result[coupling.*to], fields[coupling.*from], coupler);
    }
    return result;
}

void Propagator::add_screen_gradients(std::size_t screen, const Fields& arriving, const Fields& gradients) {
    const auto couplings = couplings_at(screen);
    for (int beam = 0; beam < std::ssize(gradients); ++beam) {
        if (!gradients[beam].memory) continue;
        if (couplings.empty()) backend_.add_product(screen_gradients_[screen][0], arriving[beam], gradients[beam]);
        for (std::size_t index = 0; index < couplings.size(); ++index) {
            if (couplings[index].to == beam)
                backend_.add_product(screen_gradients_[screen][index], arriving[couplings[index].from],
                                     gradients[beam]);
        }
    }
}

}  // namespace lightbench::twin
