cmake_minimum_required(VERSION 3.28.0...3.28.0 FATAL_ERROR)

project(SemiSeg)

# Whoever publishes the extension sets this, and scm_url in SemiSeg.json, to the public repository.
set(SemiSeg_REPOSITORY "https://example.org/SemiSeg" CACHE STRING "The extension's public repository")

set(EXTENSION_HOMEPAGE "${SemiSeg_REPOSITORY}")
set(EXTENSION_CONTRIBUTORS "The SemiSeg contributors")
set(EXTENSION_DESCRIPTION "Segments short-axis cine MRI and lesion photographs, measures them as you correct the contours, and learns from your corrections. For research only.")
set(EXTENSION_ICONURL "${SemiSeg_REPOSITORY}/raw/main/CardiacSemiSeg/Resources/Icons/CardiacSemiSeg.png")
set(EXTENSION_SCREENSHOTURLS "${SemiSeg_REPOSITORY}/raw/main/docs/panel.png")
set(EXTENSION_DEPENDS "NA")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

# Puts a package beside the modules, whose folder Slicer has on Python's path.
function(semiseg_package name)
  cmake_parse_arguments(PACKAGE "" "" "SCRIPTS;RESOURCES" ${ARGN})
  ctkMacroCompilePythonScript(
    TARGET_NAME ${name}Package
    SCRIPTS "${PACKAGE_SCRIPTS}"
    RESOURCES "${PACKAGE_RESOURCES}"
    DESTINATION_DIR ${CMAKE_BINARY_DIR}/${Slicer_QTSCRIPTEDMODULES_LIB_DIR}/${name}
    INSTALL_DIR ${Slicer_INSTALL_QTSCRIPTEDMODULES_LIB_DIR}/${name}
    NO_INSTALL_SUBDIR
    )
endfunction()

add_subdirectory(CardiacSemiSeg)
add_subdirectory(SAUFSkin)
add_subdirectory(SemiSegLib)
add_subdirectory(semiseg)
add_subdirectory(training/semiseg_training)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
