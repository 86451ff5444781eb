"""Handle times and a building's energy line, estimated from shards of simulated streams."""

import numpy as np

import online_mom as om

rng = np.random.default_rng(0)

# Three call centers, each taking its calls one at a time.
centers = [om.Gamma() for _ in range(3)]
for center, calls in zip(centers, (500, 8_000, 1_500), strict=True):
    for handle in rng.gamma(shape=1.4, scale=130, size=calls):
        center.update(handle)
print("Simulated handle times, with shape 1.4 and scale 130 s")
print(om.merge(centers).estimate())

# Four seasons of one meter, each a batch. Only their saved states travel.
saved = []
for typical in 35, 50, 62, 48:
    temp_f = rng.normal(typical, 6, size=91)
    season = om.LinearRegression()
    season.learn_many({"temp_f": temp_f}, 31_000 - 290 * temp_f + rng.normal(0, 1_800, size=91))
    saved.append(om.dumps(season))
print("\nSimulated daily energy, with kWh = 31,000 - 290 temp_f")
print(om.merge(map(om.loads, saved)).estimate())
