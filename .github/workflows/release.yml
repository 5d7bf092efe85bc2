name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  installer:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: scripts/dist-installer "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download"
      - uses: actions/upload-artifact@v4
        with:
          name: installer
          path: dist/*

  build:
    # So that a wrong tag fails before the long builds.
    needs: installer
    strategy:
      fail-fast: false
      matrix:
        # A binary needs the glibc that it was linked with. The container outlasts GitHub's runner of that age.
        include:
          - { os: ubuntu-24.04, container: "ubuntu:22.04" }
          - { os: ubuntu-24.04-arm, container: "ubuntu:22.04" }
          - { os: macos-15, container: "" }
    runs-on: ${{ matrix.os }}
    container: ${{ matrix.container }}
    steps:
      - name: Install what a runner would have
        if: matrix.container
        run: |
          apt-get update
          apt-get install -y --no-install-recommends build-essential ca-certificates cmake curl git python3
          curl --proto =https -fsS https://sh.rustup.rs -o /tmp/rustup-init.sh
          sh /tmp/rustup-init.sh -y --default-toolchain none
          echo "$HOME/.cargo/bin" >>"$GITHUB_PATH"
        env:
          DEBIAN_FRONTEND: noninteractive
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: make dist
        env:
          # What the workflows that users are given will use.
          CLINCH_ACTION: ${{ github.repository }}@${{ github.sha }}
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}
          path: dist/*

  try:
    needs: build
    strategy:
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm]
        container: ["debian:12", "ubuntu:22.04"]
    runs-on: ${{ matrix.os }}
    container: ${{ matrix.container }}
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: ${{ matrix.os }}
      - name: Run the archive on a bare system
        run: |
          tar -xzf clinch-*.tar.gz --strip-components 1
          echo 'export default { name: "p", manifest: { capabilities: ["tools"] } };' >plugin.ts
          ./clinch plugin validate plugin.ts

  publish:
    if: github.ref_type == 'tag'
    needs: try
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --draft --generate-notes ./*
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
