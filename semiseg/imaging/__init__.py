"""Files and DICOM to and from `Cine`, with their geometry."""
