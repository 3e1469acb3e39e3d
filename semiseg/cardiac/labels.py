"""The one table of the heart's structures."""

from semiseg.structure import Structure

__all__ = ["LABEL_VALUES", "LV", "MYOCARDIUM", "RV", "STRUCTURES", "Structure"]

RV = Structure(1, "rv", "Right ventricle", (86, 180, 233), "53085002", "Right ventricle")
MYOCARDIUM = Structure(2, "myocardium", "LV myocardium", (0, 200, 130), "49848007", "Left ventricle myocardium")
LV = Structure(3, "lv", "Left ventricle", (240, 90, 50), "87878005", "Left ventricle")
STRUCTURES = (RV, MYOCARDIUM, LV)
LABEL_VALUES = {"background": 0} | {structure.key: structure.value for structure in STRUCTURES}
