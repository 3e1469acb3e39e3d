slicerMacroBuildScriptedModule(
  NAME SAUFSkin
  SCRIPTS
    SAUFSkin.py
    SAUFSkinLib/__init__.py
    SAUFSkinLib/folder_section.py
    SAUFSkinLib/layout.py
    SAUFSkinLib/logic.py
    SAUFSkinLib/panel.py
    SAUFSkinLib/result_section.py
  RESOURCES
    Resources/Icons/SAUFSkin.png
  WITH_GENERIC_TESTS
  )
