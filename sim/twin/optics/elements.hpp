// What apertures, masks and lenses do to the light at a screen.
#pragma once

#include "sim/twin/optics/layout.hpp"

namespace lightbench::twin {

/// The length of air in which shallow rays would spread as they do across `space`.
double length_in_air(const Space& space, double wavelength);

/// The pitch of a layer whose first orders would be as steep as the light that leaves the path's elements.
double finest_pitch_of_elements(const Path& path);

/// Ends the cells of a clear screen where its grids do, and splits cells until they follow the edge of each disc as
/// finely as those grids can tell. With no grids, the sensor touches the screen.
void adapt_cells(Screen& screen, const PerAxis<Grid>* grids);

/// Multiplies the values of the screen's cells by its masks, and by the share of each cell that its discs leave open.
void apply_stops(const Design& design, const Screen& screen, Field& values);

/// Whether the screen has anything for `lens_samples`.
bool has_lens_samples(const Screen& screen, const PerAxis<Grid>& grids);
/// What the screen's lenses, and its grids' tapers, multiply each sample by.
Field lens_samples(const Screen& screen, const PerAxis<Grid>& grids, Length wavelength);

/// Adds all that `apply_stops` and `lens_samples` depend on, but for the cells and the grids.
void add_elements_to_key(Key& key, const Path& path, const Screen& screen);

}  // namespace lightbench::twin
