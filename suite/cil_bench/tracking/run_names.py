"""Names and colours runs, so that MLflow's tables and charts tell a method's settings apart."""

import colorsys

from cil_bench.store.records import Manifest

# A method's colour is this much lighter in the last setting than in the first.
_MOST_LIGHTENING = 0.6


class RunNames:
    """Knows the settings of one study."""

    def __init__(self, manifest: Manifest) -> None:
        self._study = manifest.name
        self._settings = list(dict.fromkeys(row.setting for row in manifest.rows))

    def of(self, setting: str, method: str) -> str:
        """Returns the method's label and, if the study has several settings, its values, as in `lwf, tasks=10`."""
        if len(self._settings) < 2:
            return method
        values = setting.removeprefix(self._study).strip().replace("scenario.", "")
        return f"{method}, {values}"

    def colour(self, setting: str, of_method: str) -> str:
        """Returns the setting's shade of a colour such as `#0072b2`."""
        place = self._settings.index(setting)
        if not place:
            return of_method
        rgb = [channel / 255 for channel in bytes.fromhex(of_method.removeprefix("#"))]
        hue, lightness, saturation = colorsys.rgb_to_hls(*rgb)
        lightness += (1 - lightness) * _MOST_LIGHTENING * place / (len(self._settings) - 1)
        return "#" + bytes(round(255 * channel) for channel in colorsys.hls_to_rgb(hue, lightness, saturation)).hex()
