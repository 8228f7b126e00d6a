# micromamba create -f environment.yml && micromamba run -n cdmirt cdmirt regenerate --quick
name: cdmirt
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11,<3.14
  - cloudpickle
  - filelock
  - ipykernel
  - ipython
  - ipywidgets>=8
  - joblib>=1.5
  - jupyter_client>=8.10
  - jupytext
  - lazy-loader
  - markdown-it-py
  - matplotlib-base>=3.9
  - nbclient
  - nbformat
  - numba>=0.61
  - numpy>=2
  - openpyxl
  - pandas>=3
  - papermill>=2.7
  - pillow
  - pooch
  - pyarrow
  - pyreadstat
  - pyyaml
  - rdata
  - scipy>=1.15
  - seaborn>=0.13
  - statsmodels
  - threadpoolctl
  - tqdm
  - webencodings
  - xarray
  # to open the notebooks and run the tests
  - jupyterlab>=4
  - arviz-stats
  - hatchling
  - hypothesis
  - pytest
  - distributed
  - pip
  - pip:
      - python-calamine>=0.12  # conda-forge has only versions that blank error cells
      - -e .
