# Gates a folder of many plugins, in four jobs. docs/guides/validate-in-ci.md explains it.
name: Plugins

on: pull_request

permissions:
  # The upload needs this in a private repository.
  actions: read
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
          # The pull request's merge commit, whose first parent is the base branch.
          fetch-depth: 2
          persist-credentials: false
      # The baseline and the report are outside the checkout, where a pull request can put no link.
      - name: Check out the plugins as they were
        run: git worktree add --detach "$RUNNER_TEMP/baseline" HEAD^1 && mkdir -p "$RUNNER_TEMP/baseline/plugins"
      - name: Validate
        # clinch's own repository, written out, since a fork's pull request gets no variables.
        uses: OWNER_OF_CLINCH/clinch@COMMIT
        with:
          plugins: plugins
          shard: ${{ matrix.shard }}/${{ strategy.job-total }}
          baseline: ${{ runner.temp }}/baseline/plugins
          arguments: --no-package-ignores
          sarif: ${{ runner.temp }}/clinch.sarif
      # A shard sees only its own plugins, so one job looks for a name or a tool that two of them have.
      - name: Compare the plugins
        if: ${{ matrix.shard == 1 }}
        run: clinch plugin validate --strict --no-exercise --no-package-ignores --format github plugins
      - if: ${{ !cancelled() }}
        # The steps above are the gate. A repository without code scanning refuses the upload.
        continue-on-error: true
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: ${{ runner.temp }}/clinch.sarif
          category: clinch-${{ matrix.shard }}
