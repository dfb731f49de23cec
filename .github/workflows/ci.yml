# The steps of .ci/run and .ci/slow, as jobs side by side. actionlint checks this file; it has not
# run on GitHub.
name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        command:
          - scripts/lint
          - scripts/install-drivers && scripts/install-newest && scripts/test
          - scripts/test-camera
          - scripts/test-wheel
          - scripts/test-site
          - scripts/test-packages
          - scripts/test asan
          - scripts/test tsan
          - scripts/test-platforms
    env:
      CFLAGS: -Werror
      CXXFLAGS: -Werror
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates curl bzip2 git
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: ${{ matrix.command }}
