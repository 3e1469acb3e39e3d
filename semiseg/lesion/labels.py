"""The one table of what the lesion models find."""

from semiseg.structure import Structure

_ALTERED = "49755003^Morphologically Altered Structure"
SKIN_LESION = Structure(1, "skin_lesion", "Skin lesion", (0, 230, 200), "95324001", "Skin lesion", _ALTERED)
POLYP = Structure(1, "polyp", "Polyp", (130, 240, 60), "68496003", "Polyp of colon", _ALTERED)
FINDINGS: dict[str, Structure] = {structure.key: structure for structure in (SKIN_LESION, POLYP)}
