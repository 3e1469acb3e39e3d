slicerMacroBuildScriptedModule(
  NAME CardiacSemiSeg
  SCRIPTS
    CardiacSemiSeg.py
    CardiacSemiSegLib/__init__.py
    CardiacSemiSegLib/layout.py
    CardiacSemiSegLib/logic.py
    CardiacSemiSegLib/panel.py
    CardiacSemiSegLib/result_section.py
    CardiacSemiSegLib/wall_section.py
  RESOURCES
    Resources/Icons/CardiacSemiSeg.png
  WITH_GENERIC_TESTS
  )
