# From the root of a clone:
#   micromamba create -f environment.yml    (or: conda env create -f environment.yml)
#   micromamba run -n warplab warplab lab
name: warplab
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - font-ttf-noto-cjk  # Chinese in plots and PDF handouts
  # torch, Triton and NVIDIA's compiler must agree, so pip installs them all. This is
  # torch for CUDA 13; docs/installing.md has the way to the others.
  - pip:
      - --constraint constraints.txt
      - --editable .
