slicerMacroBuildScriptedModule(
  NAME CardiacSemiSeg
  SCRIPTS
    CardiacSemiSeg.py
    CardiacSemiSegLib/__init__.py
    CardiacSemiSegLib/edit_section.py
    CardiacSemiSegLib/input_section.py
    CardiacSemiSegLib/layout.py
    CardiacSemiSegLib/logic.py
    CardiacSemiSegLib/panel.py
    CardiacSemiSegLib/recovery_section.py
    CardiacSemiSegLib/result_section.py
    CardiacSemiSegLib/settings_section.py
  RESOURCES
    Resources/Icons/CardiacSemiSeg.png
  WITH_GENERIC_TESTS
  )
