# Everything that a build needs, without root:
#   conda env create -f environment.yml && conda activate sgdref && pip install .
name: sgdref
channels:
  - conda-forge
dependencies:
  - cxx-compiler
  - cmake
  - ninja
  - libboost-headers
  - gmp
  - mpfr
  - mpfi
  - cli11
  - nlohmann_json
  - fmt
  - libzip
  - libdeflate
  - libhwy
  - eigen
  - gnuplot
  - python>=3.10
  - pip
  - numpy
