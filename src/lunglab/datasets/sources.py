"""Where the public sets come from, whom to credit, and on what terms."""

from typing import NamedTuple


class Origin(NamedTuple):
    credit: str
    terms: str
    how: str  # to get it, or the part that `lunglab fetch` cannot


_NLM = "US National Library of Medicine; Jaeger et al. 2014 and Candemir et al. 2014"
_COHEN = "Cohen, Morrison and Dao 2020, COVID-19 image data collection"
_LIDC = (
    "LIDC-IDRI: Armato et al. 2011 and 2015; Clark et al. 2013; Setio et al. 2017; with the "
    "National Cancer Institute and the Foundation for the National Institutes of Health."
)
_MANIFEST = "then list the files in a manifest.csv"

ORIGINS = {
    "shenzhen": Origin(
        f"Films: {_NLM}, with Shenzhen No. 3 People's Hospital. Masks: Stirenko et al. 2018.",
        "Films: not to be shared outside the research group. Masks: CC BY-NC-SA 4.0.",
        "The masks need a Kaggle log-in: unpack yoctoman/shcxr-lung-mask beside the films.",
    ),
    "montgomery": Origin(
        f"{_NLM}, with the TB screening programme of Montgomery County, Maryland.",
        "Not to be shared outside the research group.",
        "",
    ),
    "jsrt": Origin(
        "Films: Japanese Society of Radiological Technology. Masks: SCR, van Ginneken et al. 2006.",
        "Films: by registration, no copies. Masks: CC BY 4.0.",
        "The films need registration with the society: unpack the .IMG files beside the masks.",
    ),
    "covid_v7": Origin(
        f"Films: {_COHEN}. Masks: V7 Labs and CloudFactory.",
        "Films: per image, some non-commercial. Masks: CC BY 4.0.",
        "Get ieee8023/covid-chestxray-dataset and v7labs/covid-19-xray-dataset from GitHub, "
        f"fill the lung polygons, {_MANIFEST}.",
    ),
    "paediatric_v7": Origin(
        "Films: Kermany, Zhang and Goldbaum 2018. Masks: V7 Labs and CloudFactory.",
        "CC BY 4.0.",
        "Get doi:10.17632/rscbjbr9sj.2 and GitHub's v7labs/covid-19-xray-dataset, fill the lung "
        f"polygons, {_MANIFEST}.",
    ),
    "not_frontal": Origin(
        f"{_COHEN}; one film from the DICOM WG04 samples.",
        "Per image, most non-commercial.",
        f"Take the lateral films and CT slices of ieee8023/covid-chestxray-dataset, {_MANIFEST}.",
    ),
    "iqoth": Origin(
        "IQ-OTH/NCCD: Alyasriy and AL-Huseiny; Al-Yasriy et al. 2020; Kareem et al. 2021. "
        "The patient groups are model-labelled.",
        "CC BY 4.0.",
        "Download doi:10.17632/bhmdr45bh2.4 from Mendeley Data in a browser, and unpack it.",
    ),
    "nodules": Origin(
        _LIDC,
        "CC BY 3.0.",
        f"Get NIfTI crops from GitHub's laiacoronas/segmentation-and-radiomics, {_MANIFEST}.",
    ),
    "msd_lung": Origin(
        "Medical Segmentation Decathlon, lung task: Antonelli et al. 2022; Simpson et al. 2019.",
        "CC BY-SA 4.0.",
        f"Get slices from GitHub's Korayem22/Lung-Tumor-Detection-Segmentation, {_MANIFEST}.",
    ),
    "wingspan": Origin(
        "Dong, Kampffmeyer, Liang, Wang, Dai and Xing 2018.",
        "MIT licence.",
        f"Get GitHub's eveningdong/cardiothoracic_ratio_estimation_dataset, {_MANIFEST}.",
    ),
    "nih": Origin(
        "ChestX-ray14: Wang et al. 2017, NIH Clinical Center. The findings are model-labelled.",
        "Credit the NIH Clinical Center.",
        f"Take a few hundred films of ChestX-ray14, one for each patient, {_MANIFEST}.",
    ),
    "india_tb": Origin(
        "Chauhan, Chauhan and Rout 2014, set DA, from the National Institute of Tuberculosis and "
        "Respiratory Diseases, New Delhi.",
        "CC BY 4.0.",
        f"Get set DA of that paper (PLoS One 9(11)), {_MANIFEST}.",
    ),
    "other_views": Origin(
        "MedPix pictures of VQA-Med 2019: Ben Abacha et al. 2019. Their kinds are model-labelled.",
        "CC BY 4.0.",
        f"Take the pictures of VQA-Med 2019 that show no frontal chest film, {_MANIFEST}.",
    ),
    "luna_slices": Origin(
        f"{_LIDC} The marks are LUNA16's.",
        "Slices: CC BY 3.0. Marks: CC BY 4.0.",
        f"Cut the slice through each of LUNA16's nodules, {_MANIFEST} beside a findings.csv.",
    ),
    "rated_nodules": Origin(
        f"{_LIDC} The ratings are radiologists' opinions, not pathology.",
        "CC BY 3.0.",
        f"Get the crops of GitHub's mtzig/LIDC_GDRO, {_MANIFEST}.",
    ),
    "scans": Origin(
        f"{_LIDC} 4D-Lung: Hugo et al. 2017. NSCLC-Radiomics: Aerts et al. 2014.",
        "CC BY 3.0; NSCLC-Radiomics is CC BY-NC 3.0.",
        f"Get whole scans with lesion masks from The Cancer Imaging Archive, {_MANIFEST}.",
    ),
}
_PHANTOM = Origin("Synthetic: drawn by lunglab.", "No restrictions.", "")
_OWN = Origin("Supplied by the study's author.", "Not stated.", "")


def origin(name: str) -> Origin:
    return _PHANTOM if name.startswith("phantom_") else ORIGINS.get(name, _OWN)
