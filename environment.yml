# micromamba create -f environment.yml && micromamba run -n cdmirt cdmirt regenerate --quick
name: cdmirt
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11,<3.14
  - cloudpickle>=3
  - filelock>=3.12
  - ipykernel>=6.17
  - ipython>=7.34
  - ipywidgets>=7.7
  - joblib>=1.5
  - jupyter_client>=7.4.9
  - jupytext>=1.16
  - lazy-loader>=0.4
  - markdown-it-py>=3
  - matplotlib-base>=3.9
  - nbclient>=0.10
  - nbformat>=5.10
  - numba>=0.61
  - numpy>=2
  - openpyxl>=3.1
  - pandas>=2.2.3
  - papermill>=2.7
  - pillow>=10.4
  - pooch>=1.8
  - pyarrow>=17
  - pyreadstat>=1.2.8
  - pyyaml>=6.0.1
  - rdata>=1
  - scipy>=1.15
  - seaborn>=0.13.2
  - statsmodels>=0.14.4
  - threadpoolctl>=3.5
  - webencodings>=0.5.1
  - xarray>=2024.7
  # to open the notebooks and run the tests
  - jupyterlab>=4
  - arviz-stats
  - hatchling
  - hypothesis
  - psutil
  - pytest
  - distributed
  - pip
  - pip:
      - python-calamine>=0.12  # conda-forge has only versions that blank error cells
      - -e .
