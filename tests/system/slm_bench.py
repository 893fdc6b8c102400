"""A flawed phase modulator and a camera behind a lens, in NumPy. It shares no code with the twin or the calibration."""

import contextlib
import json
import threading
import time

import numpy as np
from lightbench import drivers
from scipy import interpolate, ndimage

WAVELENGTH, PITCH, CAMERA_PITCH = 633e-9, 8e-6, 3.45e-6
#: A second, from the whole beam.
ELECTRONS = 1e9
#: Samples across a pixel of the modulator, and the pixels across a tile that is computed at a time.
FINE, TILE, HALO = 5, 120, 4


class Optics:
    """The seed draws every flaw. `waves` is the aberration over the lit area, by `measure`."""

    def __init__(self, shape, sensor, seed=1, waves=2.0, measure=np.ptp, turn=None, mirrored=False, aside=(0, 0)):
        random = self.random = np.random.default_rng(seed)
        self.shape, self.sensor = shape, sensor
        # As stated, the lens makes a speckle 2.4 pixels wide.
        self.focal_length = round(2.4 * CAMERA_PITCH * shape[1] * PITCH / WAVELENGTH, 3)
        y, x = np.meshgrid(*((np.arange(n) - (n - 1) / 2) / (shape[1] / 2) for n in shape), indexing="ij", sparse=True)
        self.x, self.y = x, y
        beam_x, beam_y = random.uniform(-0.1, 0.1, 2)
        fringes = 1 + 0.04 * np.cos(19 * x + 11 * y + random.uniform(0, 6))
        self.amplitude = np.exp(-((x - beam_x) ** 2 + (y - beam_y) ** 2) / 0.9**2) * fringes
        self.lit = self.amplitude > self.amplitude.max() / np.e

        # A bend of up to the fifth order, and local dents.
        bend = sum(random.normal() / (i + j) * x**i * y**j for i in range(6) for j in range(6) if 2 <= i + j <= 5)
        for dent_x, dent_y, depth in random.uniform(-1, 1, (12, 3)):
            bend = bend + 0.04 * depth * np.exp(-(((x - dent_x) / 0.2) ** 2)) * np.exp(
                -(((y - 0.6 * dent_y) / 0.2) ** 2)
            )
        self.wavefront = 2 * np.pi * waves * bend / measure(self.without_plane(bend))
        share = np.arange(256) / 255
        bow, wiggle = random.uniform(-1, 1, 2)
        curve = share + 0.06 * bow * np.sin(np.pi * share) + 0.03 * wiggle * np.sin(2 * np.pi * share)
        self.response = 2 * np.pi * random.uniform(1.0, 1.15) * curve
        self.crosstalk = random.uniform(0.3, 0.6, 2)  # Along x and y, in pixels.
        self.unmodulated = random.uniform(0.02, 0.05)
        self._glass = np.sqrt(self.unmodulated) * np.exp(1j * (random.uniform(0, 6) + 3 * x + 2 * (x**2 + y**2)))

        # The camera is off its place, and the lens is not quite as stated.
        angle = random.uniform(-0.05, 0.05) if turn is None else np.radians(turn)
        self.per_pixel = CAMERA_PITCH * PITCH / WAVELENGTH / self.focal_length / random.uniform(0.98, 1.02)
        self.axes = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        self.axes[:, 0] *= -1 if mirrored else 1
        self.centre = (np.array(sensor[::-1]) - 1) / 2 + random.uniform(-12, 12, 2) - aside
        self._gains = random.normal(1, 0.01, sensor)
        self._places = np.tensordot(self.axes, np.indices(sensor)[::-1] - self.centre[:, None, None], 1)
        self._grids = [np.arange(along.min() - 3, along.max() + 3, 0.5) for along in self._places]
        self._waves = [self._transform(grid, n) for grid, n in zip(self._grids, shape[::-1], strict=True)]
        self._spectrum = np.zeros([len(grid) for grid in self._grids[::-1]], np.complex64)
        self._field = np.zeros(shape, np.complex64)
        self._levels = np.full(np.add(shape, 2 * HALO), -1)
        self.seconds = 0.0

    def without_plane(self, phase):
        """Its values over the lit area, less the plane that fits them best."""
        terms = np.stack([np.broadcast_to(term, self.shape)[self.lit] for term in (1.0, self.x, self.y)], axis=1)
        return phase[self.lit] - terms @ np.linalg.lstsq(terms, phase[self.lit])[0]

    def error_of(self, wavefront):
        """In waves rms over the lit area, without piston and tilt."""
        return self.without_plane(wavefront - self.wavefront).std() / (2 * np.pi)

    def _transform(self, grid, pixels):
        frequencies = grid[:, None] * self.per_pixel
        # The field is known by its means over pixels, which have smoothed it by a sinc.
        waves = np.exp(-2j * np.pi * frequencies * (np.arange(pixels) - (pixels - 1) / 2)) / np.sinc(frequencies)
        return waves.astype(np.complex64)

    def modulation(self, levels):
        """The mean of exp(j phase) over each pixel, but for the halo."""
        phase = self.response[levels].astype(np.float32)
        for axis, width in enumerate(self.crosstalk[::-1]):
            phase = ndimage.gaussian_filter1d(phase.repeat(FINE, axis), width * FINE, axis)
        phase = phase[HALO * FINE : -HALO * FINE, HALO * FINE : -HALO * FINE]
        blocks = (len(phase) // FINE, FINE, -1, FINE)
        cosine, sine = (part(phase).reshape(blocks).mean(1).mean(2) for part in (np.cos, np.sin))
        return cosine + 1j * sine

    def show(self, levels):
        """Only the tiles that change are computed again."""
        start = time.perf_counter()
        levels, field = np.pad(levels, HALO, mode="edge"), self._field.copy()
        for top in range(0, self.shape[0], TILE):
            for left in range(0, self.shape[1], TILE):
                tile = np.s_[top : top + TILE, left : left + TILE]
                wider = np.s_[top : top + TILE + 2 * HALO, left : left + TILE + 2 * HALO]
                if not np.array_equal(levels[wider], self._levels[wider]):
                    crystal = self.modulation(levels[wider]) * np.exp(1j * self.wavefront[tile])
                    field[tile] = self.amplitude[tile] * (np.sqrt(1 - self.unmodulated) * crystal + self._glass[tile])
        change = field - self._field
        rows, columns = change.any(1), change.any(0)
        self._spectrum += self._waves[1][:, rows] @ change[np.ix_(rows, columns)] @ self._waves[0][:, columns].T
        self._levels, self._field = levels, field
        # A camera's pixel is two samples wide.
        light = np.abs(self._spectrum) ** 2
        for axis in (0, 1):
            light = ndimage.convolve1d(light, [1 / 6, 4 / 6, 1 / 6], axis)
        samples = [2 * (along - grid[0]) for along, grid in zip(self._places, self._grids, strict=True)]
        #: The share of the beam's power on each pixel.
        self.light = ndimage.map_coordinates(light, samples[::-1]) * self.per_pixel**2 / (self.amplitude**2).sum()
        self.seconds += time.perf_counter() - start

    def capture(self, seconds):
        """12 bits, with two electrons to a count. The source's power varies by 1 % from frame to frame."""
        electrons = (
            ELECTRONS * self.random.normal(1, 0.01) * seconds * self.light.clip(0) + 50 * seconds
        ) * self._gains
        counts = 64 + (self.random.poisson(electrons.clip(0, 1e6)) + self.random.normal(0, 3, self.sensor)) / 2
        return counts.round().clip(0, 4095).astype(np.uint16)


class Modulator(drivers.Modulator):
    def __init__(self, optics):
        self.optics, self.shape, self.patterns = optics, optics.shape, []

    def show(self, pattern):
        self.patterns.append(pattern)
        self.optics.show(pattern)


class Shutter(drivers.Shutter):
    lit, openings = False, 0

    def set_lit(self, on):
        self.openings += on and not self.lit
        self.lit = on

    def is_lit(self):
        return self.lit


class Camera(drivers.Camera):
    bits, pitch = 12, f"{CAMERA_PITCH} m"

    def __init__(self, optics, shutter):
        self.optics, self.shutter, self.shape, self.frames = optics, shutter, optics.sensor, 0

    def capture(self, seconds):
        self.frames += 1
        self.saw_light = self.shutter.lit
        return self.optics.capture(seconds if self.shutter.lit else 0)


@contextlib.contextmanager
def served(lab, optics, modulator=None, **stated):
    """Starts the lab's daemon on these optics, and gives their devices. `stated` changes the bench file's section."""
    shutter, stop, socket = Shutter(), threading.Event(), lab.folder / "rig.sock"
    devices = {"slm": modulator or Modulator(optics), "camera": Camera(optics, shutter), "shutter": shutter}
    server = threading.Thread(target=drivers.serve, args=(devices, f"unix:{socket}"), kwargs={"stop": stop})
    server.start()
    try:
        while not socket.exists() and server.is_alive():
            time.sleep(0.01)
        entries = {
            name: {"driver": f"remote-{kind}", "address": "unix:rig.sock", "device": name, "timeout": "60 s"}
            for name, kind in {"slm": "projector", "camera": "camera", "shutter": "shutter"}.items()
        }
        section = {
            "modulator": "slm",
            "pitch": f"{PITCH} m",
            "two_pi": 256,
            "wavelength": f"{WAVELENGTH} m",
            "focal_length": f"{optics.focal_length} m",
            "camera": "camera",
            "set": {"shutter.open": "on"},
        }
        lab.start_daemon(lab.write("bench.yaml", {"devices": entries, "slm": {**section, **stated}}))
        yield devices
    finally:
        lab.close()
        stop.set()
        server.join()


def findings(lab, shape):
    """The newest record's values and arrays, with its wavefront and amplitude at each pixel."""
    ((number, values),) = lab.sql('SELECT calibration, "values" FROM calibrations ORDER BY calibration DESC LIMIT 1')
    found = json.loads(values)
    query = "SELECT name, rows, columns, data FROM calibration_arrays WHERE calibration = ?"
    for name, rows, columns, data in lab.sql(query, number):
        found[name] = np.frombuffer(data, "<f4").reshape(rows, columns)
    samples = [(np.arange(n) - (n - 1) / 2) * found["step"] for n in found["wavefront"].shape]
    for name in ("wavefront", "amplitude"):
        found[name] = interpolate.RectBivariateSpline(*samples, found[name])(
            *(np.arange(n) - (n - 1) / 2 for n in shape)
        )
    return found
