# The targets that take too long for .ci/run, or need Docker or the internet.
name: long-tests
on:
  schedule:
    - cron: "17 2 * * 1"
  workflow_dispatch:
permissions:
  contents: read
concurrency:
  group: long-tests
jobs:
  test:
    name: ${{ matrix.target }}
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    strategy:
      fail-fast: false
      matrix:
        target: [test-slow, seeded-faults, fault-matrix, test-kind, test-upstream]
    env:
      KIND_NODE_IMAGE: kindest/node:v1.34.3
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Allow the embedded cluster
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0 && sudo modprobe br_netfilter
      - name: Install what the slow tests need
        if: matrix.target == 'test-slow'
        run: sudo apt-get update && sudo apt-get install --yes uidmap postgresql redis-server
      - name: Pull the image of kind's nodes
        if: matrix.target == 'test-kind'
        run: docker pull "$KIND_NODE_IMAGE"
      - name: Test
        env:
          TARGET: ${{ matrix.target }}
          # A test that this host cannot run fails. Only test-upstream does not run pytest.
          ARGS: ${{ matrix.target != 'test-upstream' && '--no-skips' || '' }}
        # Some tests need root, to act as another user.
        run: sudo env "PATH=$PATH" "KIND_NODE_IMAGE=$KIND_NODE_IMAGE" make "$TARGET" "ARGS=$ARGS"
      - name: Make the results readable
        if: always() && matrix.target == 'test-upstream'
        run: sudo chown -R "$USER" results
      - uses: actions/upload-artifact@v4
        if: always() && matrix.target == 'test-upstream'
        with:
          name: upstream-results
          path: results
