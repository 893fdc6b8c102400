# Fig. 6 of the unidirectional imager's paper, from the data of `lightbench demo`. Usage: imager_figure.py DATA
import sys

import lightbench
import numpy as np
from matplotlib import pyplot as plt

store, lines, hues = lightbench.open(sys.argv[1]), [627.5, 525, 467.5], [[1, 1, 1], *np.eye(3)]
data = store.run(store.runs(name="Ten objects in colour")[-1].run).to_xarray()
figure, panels = plt.subplots(3, 2, figsize=(12, 8.5), layout="constrained")
for source, (*pictures, graph) in zip(["capture", "twin"], panels.T, strict=True):
    for way, picture in zip(["forward", "backward"], pictures, strict=True):
        rows = [data["object_image"], *(data[f"{source}_image@{nm}nm"] for nm in lines)]
        rows = [row.sel(direction=way) / row.sel(direction="forward").max(row.dims[-2:]) for row in rows]
        picture.imshow(np.vstack([np.dstack([np.hstack(row.clip(0, 1))] * 3) * hues[n] for n, row in enumerate(rows)]))
        picture.set(title=f"{source}, {way}", xticks=[], yticks=[14, 42, 70, 98], yticklabels=["object", *lines])
        pcc = np.array([data[f"pcc_{source}_object@{nm}nm"].sel(direction=way) for nm in lines])
        graph.errorbar(lines, pcc.mean(axis=1), pcc.std(axis=1, ddof=1), fmt="o-", capsize=4, label=way)
    graph.legend().axes.set(title=f"{source} (simulated)", xlabel="wavelength (nm)", ylabel="PCC", ylim=(None, 1))
figure.savefig("imager_figure.svg")
