from types import SimpleNamespace

import numpy as np
import pydicom
import pytest
from pydicom import Dataset, uid

from lunglab.datasets import drawing


@pytest.fixture(scope="session")
def ct():
    """A small scan (slice, row, column) in HU with a lopsided lesion, and its affine to LPS."""
    k, j, i = np.indices((9, 20, 25))
    lesion = ((k - 3) / 2.2) ** 2 + ((j - 12) / 4) ** 2 + ((i - 17) / 3) ** 2 < 1
    lesion[3, 12, 17:23] = True
    noise = np.random.default_rng(0).integers(-50, 50, lesion.shape)
    affine = np.diag([0.7, 0.8, 2.5, 1])
    affine[:3, 3] = -31, 12, -140
    return SimpleNamespace(
        voxels=(np.where(lesion, 40, -800) + noise).astype(np.int16),
        lesion=lesion,
        affine=affine,
        volume=lesion.sum() * 0.7 * 0.8 * 2.5,
    )


@pytest.fixture(scope="session")
def film():
    """A drawn film that is not square, its lungs, and the lung on the picture's left."""
    pixels, lungs, *_ = drawing.film(np.random.default_rng(1), tb=False, other_scanner=False)
    pixels, lungs = pixels[:, 4:-6].copy(), lungs[:, 4:-6].copy()
    right = lungs & (np.arange(lungs.shape[1]) < lungs.shape[1] // 2)
    return SimpleNamespace(pixels=pixels, lungs=lungs, right=right)


@pytest.fixture(scope="session")
def make_slices(make_dicom):
    """The DICOM slices of voxels (k, j, i) in HU under an affine to LPS."""

    def make(voxels, affine, **tags):
        lengths = np.linalg.norm(affine[:3, :3], axis=0)
        shared = {
            "SOPClassUID": uid.CTImageStorage,
            "Modality": "CT",
            "SeriesNumber": 2,
            "FrameOfReferenceUID": "1.2.3.9",
            "ImageOrientationPatient": (affine[:3, :2] / lengths[:2]).T.ravel().round(7).tolist(),
            "PixelSpacing": lengths[1::-1].round(7).tolist(),
            "SliceThickness": round(lengths[2], 7),
            "RescaleIntercept": -1024,
            "RescaleSlope": 1,
        }
        return [
            make_dicom(
                plane + 1024,
                ImagePositionPatient=(affine @ [0, 0, k, 1])[:3].round(5).tolist(),
                **shared | tags,
            )
            for k, plane in enumerate(voxels)
        ]

    return make


@pytest.fixture(scope="session")
def make_enhanced(make_slices):
    """The same slices as the frames of one file, in a shuffled order."""

    def groups(image, **keywords):
        item = Dataset()
        for name, moved in keywords.items():
            setattr(item, f"{name}Sequence", [group := Dataset()])
            for keyword in moved:
                group.add(image.pop(keyword))
        return item

    def make(voxels, affine):
        order = np.random.default_rng(0).permutation(len(voxels))
        slices = make_slices(voxels, affine, SOPClassUID=uid.EnhancedCTImageStorage)
        image = slices[0]
        image.PerFrameFunctionalGroupsSequence = [
            groups(slices[k], PlanePosition=["ImagePositionPatient"]) for k in order
        ]
        shared = groups(
            image,
            PlaneOrientation=["ImageOrientationPatient"],
            PixelMeasures=["PixelSpacing", "SliceThickness"],
            PixelValueTransformation=["RescaleIntercept", "RescaleSlope"],
        )
        image.SharedFunctionalGroupsSequence = [shared]
        image.set_pixel_data(np.ascontiguousarray(voxels[order] + 1024), "MONOCHROME2", 16)
        return image

    return make


@pytest.fixture
def save_dicom(tmp_path):
    """Save one dataset as a file, or a list of them as a folder whose names are in no order."""

    def save(images, name="scan"):
        if isinstance(images, pydicom.Dataset):
            images.save_as(tmp_path / f"{name}.dcm", enforce_file_format=True)
            return tmp_path / f"{name}.dcm"
        (tmp_path / name).mkdir(parents=True, exist_ok=True)
        numbers = np.random.default_rng(0).permutation(len(images))
        for number, image in zip(numbers, images, strict=True):
            image.save_as(tmp_path / name / f"IM{number}", enforce_file_format=True)
        return tmp_path / name

    return save
