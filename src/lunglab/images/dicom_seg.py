"""Masks as a DICOM Segmentation, which carries its source's patient and study identity."""

import io
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress

import highdicom
import numpy as np
from pydicom import Dataset, config, uid
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import DataElement
from pydicom.dataset import FileMetaDataset
from pydicom.sr.codedict import codes
from pydicom.valuerep import DA, TM

from lunglab import __version__
from lunglab.images.dicom_headers import Frame, text, value
from lunglab.images.scan import Scan

warnings.filterwarnings("ignore", module="highdicom")  # its remarks quote the patient's name

# These must be present, but may be empty; anonymisers often delete or garble them.
_IDENTITY = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex", "ReferringPhysicianName"),
    *("AccessionNumber", "StudyID", "StudyDate", "StudyTime"),
)
_UIDS = ("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID")
_PARSERS = {"DA": DA, "TM": TM}
_GROUPS = ("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence")


def segmentation_bytes(labels: np.ndarray, names: Sequence[str], source: Scan) -> bytes:
    """A segment for each of `names`, from the pixels labelled 1, 2 and so on."""
    if not source.frames:
        raise ValueError("DICOM SEG needs a DICOM film or scan. Use --format png or nifti.")
    first, planes = source.frames[0], np.array(labels, ndmin=3, copy=None)
    shared = {keyword: _uid(first.header, keyword) for keyword in _UIDS}
    if all(frame.header is first.header for frame in source.frames) and _GROUPS[1] in first.header:
        images = [_reference(first, shared)]
        for name in _GROUPS:
            setattr(images[0], name, first.header.get(name))
        images[0].NumberOfFrames = len(first.header[_GROUPS[1]].value)
        planes = np.zeros((images[0].NumberOfFrames, *first.shape), np.uint8)
        planes[[frame.index for frame in source.frames]] = labels
    else:
        images = [_reference(frame, shared) for frame in source.frames]
    segmentation = highdicom.seg.Segmentation(
        source_images=images,
        pixel_array=planes,
        segmentation_type="BINARY",
        segment_descriptions=[_segment(number, name) for number, name in enumerate(names, 1)],
        series_instance_uid=highdicom.UID(),
        series_number=900,
        series_description="lunglab",
        content_label="LUNGLAB",
        sop_instance_uid=highdicom.UID(),
        instance_number=1,
        manufacturer="lunglab",
        manufacturer_model_name="lunglab",
        software_versions=__version__,
        device_serial_number="0",
        omit_empty_frames=labels.ndim == 3,
    )
    segmentation.SpecificCharacterSet = "ISO_IR 192"
    for measures in segmentation.SharedFunctionalGroupsSequence[0].get("PixelMeasuresSequence", []):
        measures.setdefault("SliceThickness", None)  # a film has none; highdicom's reader wants it
    segmentation.save_as(buffer := io.BytesIO())
    return buffer.getvalue()


def _segment(number: int, name: str) -> highdicom.seg.SegmentDescription:
    organ = {"lung": codes.SCT.Lung, "heart": codes.SCT.Heart}.get(name.lower().split()[-1])
    category = (
        codes.SCT.AnatomicalStructure if organ else codes.SCT.MorphologicallyAbnormalStructure
    )
    algorithm = highdicom.AlgorithmIdentificationSequence(
        "lunglab", codes.DCM.ArtificialIntelligence, __version__
    )
    return highdicom.seg.SegmentDescription(
        number, name, category, organ or codes.SCT.Lesion, "AUTOMATIC", algorithm
    )


def _reference(frame: Frame, shared: dict[str, str]) -> Dataset:
    """What a segmentation needs of its source, with each missing or invalid tag made good."""
    header, image = frame.header, Dataset()
    image.file_meta = FileMetaDataset()
    image.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    for keyword in _IDENTITY:
        setattr(image, keyword, _valid(header, keyword))
    image.PatientSex = image.PatientSex if image.PatientSex in ("M", "F", "O") else ""
    for keyword, identifier in shared.items():
        setattr(image, keyword, identifier)
    image.SOPInstanceUID = _uid(header, "SOPInstanceUID")
    kind = uid.UID(text(header, "SOPClassUID"))
    # highdicom needs a class that it knows, and functional groups in a multi-frame one.
    lacks_groups = _GROUPS[1] not in header and re.search("Multi-frame|Enhanced", kind.name)
    usable = "Image" in kind.name and not kind.is_retired and not lacks_groups
    image.SOPClassUID = kind if usable else uid.SecondaryCaptureImageStorage
    image.Modality, (image.Rows, image.Columns) = "OT", frame.shape
    if frame.spacing:
        image.PixelSpacing = _decimals(frame.spacing)
    if frame.is_placed:
        image.ImagePositionPatient = _decimals(frame.position)
        image.ImageOrientationPatient = _decimals(frame.directions)
        image.SliceThickness = _decimals([frame.thickness])
    else:
        del image.FrameOfReferenceUID  # a film has no position within one
    return image


def _valid(header: Dataset, keyword: str) -> str:
    stated, kind = str(value(header, keyword) or ""), dictionary_VR(keyword)
    with suppress(ValueError):
        DataElement(keyword, kind, stated, validation_mode=config.RAISE)
        if kind in _PARSERS:
            _PARSERS[kind](stated)
        return stated
    return ""


def _uid(header: Dataset, keyword: str) -> str:
    return text(header, keyword) or uid.generate_uid()


def _decimals(numbers: Sequence[float] | None) -> list[str]:
    return [f"{number:.9g}" for number in numbers or ()]
