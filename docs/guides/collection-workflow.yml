# Gates a folder of many plugins, in four jobs. docs/guides/validate-in-ci.md explains it.
name: Plugins

on: pull_request

permissions:
  contents: read
  security-events: write

jobs:
  validate:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Fetch the plugins as they were
        uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: .baseline
          persist-credentials: false
      - name: Fetch clinch
        uses: actions/checkout@v4
        with:
          # Set this variable of the repository to the owner/name under which you get clinch.
          repository: ${{ vars.CLINCH_REPOSITORY }}
          path: .clinch
          persist-credentials: false
      - name: Validate
        uses: ./.clinch
        with:
          plugins: plugins
          shard: ${{ matrix.shard }}/${{ strategy.job-total }}
          baseline: .baseline/plugins
          arguments: --no-package-ignores
          sarif: clinch.sarif
      - if: ${{ !cancelled() && hashFiles('clinch.sarif') != '' }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: clinch.sarif
          category: clinch-${{ matrix.shard }}
