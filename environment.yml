# micromamba create -f environment.yml   (from the top of the repository)
name: lunglab
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - pytorch-cpu
  - torchvision
  - segmentation-models-pytorch
  - timm
  - onnx
  - onnxruntime
  - jupyterlab
  - ipywidgets
  - papermill
  - nbconvert
  - distributed
  - pandas
  - matplotlib-base
  - scikit-learn
  - scikit-image
  - pydicom
  - nibabel
  # lunglab itself, with XGBoost, OpenCV and the DICOM codecs as wheels.
  - pip:
      - .
